"""How long a run will take and how much memory, from what its components declare and this processor's speed."""

import itertools
import math
import os
import time
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import median

import numpy as np

from pettk.base.compiled import first_use
from pettk.protocol.plan import PlannedCell
from pettk.results.preview import Forecast
from pettk.run.task import Context, Task

_REFERENCE_SECONDS = 0.01
"""What `_slowness` times, on the processor for which components state their `effort`."""
_START = {"torch": (2.5, 240), "sklearn": (1.5, 110), "": (2.5, 170)}
"""The seconds and megabytes that a process spends on itself, and on the two heaviest libraries."""
_AROUND = 6.0
"""The seconds to read the table, plan the run and write its report."""
_SHARING = 0.75
"""Workers share caches, and often cores, so n of them are only n to this power times as quick as one."""
_COMPILING = 0.45
"""About the seconds that it takes to compile one component's loops."""
_TABLE_COPIES = 14
_BYTES_A_ROW = 5000
"""For the scores of every attack in every round, and for the resamples."""


def forecast(context: Context, tasks: Sequence[Task], processes: int) -> Forecast:
    modules = {module.partition(".")[0] for task in tasks for one in task.components for module in one.requires}
    loaded = [cost for library, cost in _START.items() if library in {"", *modules}]
    efforts = [task.effort(context) for task in tasks]
    work = _AROUND + max(sum(efforts) / min(processes, os.cpu_count() or 1) ** _SHARING, max(efforts, default=0))
    if tasks and first_use():
        work += _COMPILING * len({one.name for task in tasks for one in task.components})
    seconds = (work + sum(seconds for seconds, _ in loaded)) * _slowness() if tasks else 0.0
    data = (_TABLE_COPIES * context.table.values.nbytes + _BYTES_A_ROW * len(context.table)) / 1e6
    each = sum(megabytes for _, megabytes in loaded) + data
    driver = (200 + data / 2) * (processes > 1)
    return Forecast(seconds=round(seconds, 1), megabytes=round(driver + processes * each), processes=processes)


def in_order(cells: Mapping[int, PlannedCell], efforts: Mapping[int, float]) -> list[int]:
    """Cheap cells first, and a family's first cell well before its others. A baseline comes with its first user."""
    families: set[str] = set()
    urgency = {}
    baselines = {cell.model.spec: position for position, cell in cells.items() if cell.pet.baseline}
    for position in sorted(cells.keys() - baselines.values(), key=efforts.__getitem__):
        family = cells[position].pet.name.partition(":")[0]
        urgency[position] = efforts[position] * (4 if family in families else 1)
        families.add(family)
    pairs = ((baselines.get(cells[one].model.spec, one), one) for one in sorted(urgency, key=urgency.__getitem__))
    return list(dict.fromkeys([*itertools.chain(*pairs), *cells]))


@cache
def _slowness() -> float:
    def once() -> float:
        start = time.perf_counter()
        values = np.sin(np.arange(60_000.0))
        np.argsort(values, kind="stable")
        sum(value * value for value in values.tolist())
        return time.perf_counter() - start

    # The usual time and not the best, since a shared processor is quick only now and then.
    usual = median(once() for _ in range(15))
    # A run also waits on memory, which differs less between machines than this test does.
    return math.sqrt(usual / _REFERENCE_SECONDS)
