"""Progress on standard error. Where that is no terminal, a plain line now and then."""

import sys
import threading
import time
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from pettk.results.preview import Forecast, in_words
from pettk.run.task import Task

_SECONDS_BETWEEN_LINES = 30
_LONG = 60
"""From this many seconds, a run starts by saying how long it will take."""


def announce(forecast: Forecast) -> None:
    if forecast.seconds > _LONG:
        print(f"pettk: {forecast.words}", file=sys.stderr)


class Waiting:
    """Shows that work goes on. With no `total`, how much is left is not known."""

    def __init__(self, doing: str, *, shown: bool, total: float | None = None) -> None:
        self._doing, self._shown, self._start = doing, shown, time.monotonic()
        self._console, self._ended = Console(stderr=True), threading.Event()
        columns = BarColumn(bar_width=16), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        live = shown and self._console.is_terminal
        self._progress = Progress(*columns, console=self._console, transient=True, disable=not live)
        self._bar = self._progress.add_task(doing, total=total)

    def __enter__(self) -> Self:
        if not self._progress.disable:
            self._progress.start()
        elif self._shown:
            threading.Thread(target=self._write_lines, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        if not self._progress.disable:
            self._progress.stop()

    def _write_lines(self) -> None:
        while not self._ended.wait(_SECONDS_BETWEEN_LINES):
            print(f"pettk: {self._doing} ({time.monotonic() - self._start:.0f} s so far)", file=sys.stderr)


class ProgressBar(Waiting):
    """Tasks differ a thousandfold in cost, so each counts by its forecast, which the pace so far corrects."""

    def __init__(self, efforts: Mapping[Task, float], forecast: float, stage: str = "", *, shown: bool) -> None:
        self._efforts, self._forecast, self._stage = dict(efforts), forecast, stage
        self._total, self._done, self._left = max(sum(efforts.values()), 1e-9), 0.0, ""
        super().__init__("starting", shown=shown, total=self._total)

    def started(self, task: Task) -> None:
        self._doing = self._stage + self._left + task.label
        self._progress.update(self._bar, description=self._doing)

    def finished(self, task: Task) -> None:
        self._done += self._efforts.pop(task, 0)
        share, trust = self._done / self._total, 0.1
        whole = (time.monotonic() - self._start + trust * self._forecast) / (share + trust)
        self._left = f"{share:.0%} done, about {in_words(whole * (1 - share))} left; "
        self._progress.update(self._bar, completed=self._done)
