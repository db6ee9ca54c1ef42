"""Tasks on worker processes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, Set
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import cloudpickle

from pettk.base import InputError
from pettk.base.memory import collect_less_often
from pettk.base.pickling import pickled
from pettk.base.seeds import digest
from pettk.components.attempts import Outcome, describe_error
from pettk.run.executors.inline import Workers
from pettk.run.task import Context, Task, execute

_MOST_DEFAULT_JOBS = 8
_MEMORY_FOR_TABLES = 6 * 10**9
_COPIES_IN_A_WORKER = 6
_REST = 60


def default_jobs(context: Context) -> int:
    """One for each core, but fewer where each worker's copies of a large table would fill a laptop's memory."""
    import loky

    fit = _MEMORY_FOR_TABLES // max(_COPIES_IN_A_WORKER * context.table.values.nbytes, 1)
    return int(min(loky.cpu_count(), _MOST_DEFAULT_JOBS, max(fit, 2)))


def pack(task: Task) -> bytes:
    """A task as bytes, with any class that cannot be imported by name, such as one from a notebook, sent whole."""
    try:
        return pickled(task)
    except Exception as error:
        names = ", ".join(dict.fromkeys(component.name for component in task.components))
        raise InputError(f"cannot send {names} to a worker ({describe_error(error)}); run with jobs=1") from None


class Processes(Workers):
    """Each worker is a pool of one, since a death breaks the whole pool that it happens in."""

    def __init__(self, context: Context, jobs: int, code: str) -> None:
        """`code` stands for the plugins' source. Workers that loaded other source are not used again."""
        super().__init__(context)
        self.slots = jobs
        self._setting = digest(code, sys.path, dict(os.environ), str(Path.cwd()))
        self._workers: list[_Process] = []

    def submit(self, task: Task, inputs: Mapping[str, Outcome], wanted: Set[str]) -> Future[dict[str, Outcome]]:
        packed = pack(task)
        while True:
            worker = next((worker for worker in self._workers if worker.last.done()), None)
            try:
                if worker is None:
                    self._workers.append(worker := _Process.take(self._setting))
                    worker.pool.submit(_hold, self.context)
                worker.last = worker.pool.submit(_run, packed, inputs, wanted)
                return worker.last
            except BrokenExecutor:
                assert worker
                self._workers.remove(worker)
                worker.stop()

    def explain(self, error: BaseException) -> str:
        if isinstance(error, BrokenExecutor):
            return "its worker process died; if memory ran out, try fewer --jobs"
        return super().explain(error)

    def close(self) -> None:
        for worker in self._workers:
            worker.rest()


class _Process:
    """Starting one costs seconds of imports, so between runs it rests for a while, without the table."""

    _resting: ClassVar[dict["_Process", threading.Timer]] = {}

    def __init__(self, setting: str) -> None:
        from loky.backend import get_context

        # Unlike the standard start methods, loky's neither forks nor runs the user's script again.
        self.pool = ProcessPoolExecutor(1, get_context("loky"), initializer=_start, initargs=(os.getpid(),))
        self._pid, self._setting = self.pool.submit(os.getpid), setting
        self.last: Future[Any] = self._pid
        # The worker has started, with its own ends of the two pipes. While the pool keeps copies of those, it waits for
        # ever on a worker that dies in the middle of a message.
        pool: Any = self.pool
        pool._result_queue._writer.close()
        pool._call_queue._reader.close()

    @classmethod
    def take(cls, setting: str) -> "_Process":
        for worker in list(cls._resting):
            if timer := cls._resting.pop(worker, None):
                timer.cancel()
                if worker._setting == setting:
                    return worker
                worker.stop()
        return cls(setting)

    def rest(self) -> None:
        if not self.last.done():
            return self.stop()
        try:
            self.last = self.pool.submit(_hold, None)
        except BrokenExecutor:
            return self.stop()
        self._resting[self] = timer = threading.Timer(_REST, self._retire)
        timer.daemon = True
        return timer.start()

    def _retire(self) -> None:
        if self._resting.pop(self, None):
            self.stop()

    def stop(self) -> None:
        if not self.last.done():
            with suppress(BrokenExecutor, ProcessLookupError):
                os.kill(self._pid.result(), signal.SIGTERM)
        self.pool.shutdown(cancel_futures=True)


_context: Context | None = None


def _hold(context: Context | None) -> None:
    global _context
    _context = context


def _start(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    os.dup2(2, 1)
    collect_less_often()
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()


def _follow(parent: int) -> None:
    """A worker holds the table, so it must not outlive a run that was killed."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        driver = psutil.Process(parent)
        while driver.is_running() and driver.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _run(task: bytes, inputs: Mapping[str, Outcome], wanted: Set[str]) -> dict[str, Outcome]:
    assert _context
    return execute(_context, cloudpickle.loads(task), inputs, wanted)
