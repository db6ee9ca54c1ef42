"""Tasks on Dask distributed."""

import threading
import warnings
from collections.abc import Iterator, Mapping, Set
from concurrent.futures import Future
from contextlib import contextmanager

import cloudpickle
from distributed import Client, KilledWorker

from pettk.base import InputError
from pettk.base.pickling import pickled
from pettk.components.attempts import Outcome
from pettk.run.cache.versions import CORE, source_hash
from pettk.run.executors.inline import Workers
from pettk.run.executors.processes import pack
from pettk.run.task import Context, Task, execute

_PATIENCE = 10
"""Seconds to wait for the scheduler, and then for a first worker."""

# Thread limits and some libraries' seeds belong to the whole process, so a worker's threads take turns.
_turn = threading.Lock()


class Cluster(Workers):
    """`plugins` maps each module that the run needs to its package; every worker must have the same source."""

    def __init__(self, context: Context, address: str, plugins: Mapping[str, str]) -> None:
        super().__init__(context)
        try:
            self._client = Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            self._check({**dict.fromkeys(CORE, "pettk"), **plugins}, address)
            # As a task's result, the table is made again if its worker dies, and is dropped when this client goes,
            # however it ends.
            with _large_by_design():
                self._shared = self._client.submit(cloudpickle.loads, pickled(context), pure=False)
        except BaseException:
            self._client.close()
            raise
        self._executor = self._client.get_executor(pure=False)
        self.slots = 2 * len(self._client.nthreads())

    def submit(self, task: Task, inputs: Mapping[str, Outcome], wanted: Set[str]) -> Future[dict[str, Outcome]]:
        with _large_by_design():
            return self._executor.submit(_run, self._shared, pack(task), pickled((inputs, wanted)))

    def explain(self, error: BaseException) -> str:
        return "every Dask worker that tried it died" if isinstance(error, KilledWorker) else super().explain(error)

    def close(self) -> None:
        self._client.close()

    def _check(self, plugins: Mapping[str, str], address: str) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"the Dask scheduler at {address} has no worker; start one with `dask worker`") from None
        for module, package in plugins.items():
            for worker, found in self._client.run(source_hash, module, on_error="return").items():
                if isinstance(found, BaseException):
                    raise InputError(f"the Dask worker {worker} lacks {module!r}; install {package!r} there")
                if found != source_hash(module):
                    raise InputError(f"the Dask worker {worker} has another version of {package!r}; install this one")


@contextmanager
def _large_by_design() -> Iterator[None]:
    """Dask advises loading data on the workers, but the table and the cache are on this machine."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _run(context: Context, task: bytes, arguments: bytes) -> dict[str, Outcome]:
    with _turn:
        return execute(context, cloudpickle.loads(task), *cloudpickle.loads(arguments))
