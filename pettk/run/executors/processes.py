"""Tasks on worker processes."""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Set
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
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
    """Each worker has a pipe of its own, so that its death costs no other worker's task."""

    def __init__(self, context: Context, jobs: int, code: str) -> None:
        """`code` stands for the plugins' source. Workers that loaded other source are not used again."""
        super().__init__(context)
        self.slots = jobs
        self._setting = digest(code, sys.path, dict(os.environ), str(Path.cwd()))
        self._workers: list[_Process] = []

    def submit(self, task: Task, inputs: Mapping[str, Outcome], wanted: Set[str]) -> Future[dict[str, Outcome]]:
        packed = pack(task)
        for dead in [worker for worker in self._workers if worker.last.done() and not worker.alive()]:
            self._workers.remove(dead)
            dead.stop()
        worker = next((worker for worker in self._workers if worker.last.done()), None)
        if worker is None:
            self._workers.append(worker := _Process.take(self._setting))
            worker.submit(_hold, self.context)
        return worker.submit(_run, packed, inputs, wanted)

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
        context = get_context("loky")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, os.getpid()))
        self._process.start()
        # With no copy of the worker's end left here, its death ends a read, even in the middle of a message.
        theirs.close()
        self._setting, self._caller = setting, ThreadPoolExecutor(1)
        self.last: Future[Any] = self.submit(_hold, None)
        atexit.register(self.stop)

    @classmethod
    def take(cls, setting: str) -> "_Process":
        for worker in list(cls._resting):
            if timer := cls._resting.pop(worker, None):
                timer.cancel()
                if worker._setting == setting and worker.alive():
                    return worker
                worker.stop()
        return cls(setting)

    def alive(self) -> bool:
        return not self._pipe.closed and self._process.is_alive()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self.last = self._caller.submit(self._call, function, arguments)
        return self.last

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send((function, arguments))
            answer = self._pipe.recv()
        except (EOFError, OSError):
            self._pipe.close()
            raise BrokenExecutor from None
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def rest(self) -> None:
        if not (self.last.done() and self.alive()):
            return self.stop()
        self.submit(_hold, None)
        self._resting[self] = timer = threading.Timer(_REST, self._retire)
        timer.daemon = True
        return timer.start()

    def _retire(self) -> None:
        if self._resting.pop(self, None):
            self.stop()

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._process.terminate()
        self._process.join()
        self._caller.shutdown(cancel_futures=True)
        self._pipe.close()


_context: Context | None = None


def _hold(context: Context | None) -> None:
    global _context
    _context = context


def _serve(pipe: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    os.dup2(2, 1)
    collect_less_often()
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            _answer(pipe, *pipe.recv())


def _answer(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    try:
        pipe.send(function(*arguments))
    except BaseException as error:
        pipe.send(error)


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
