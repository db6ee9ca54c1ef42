"""The attack on shifted dates."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Floats, Ints, Scores, Table, given
from pettk_plugins.reidentification.population import combined


@dataclass(frozen=True, kw_only=True)
class DateIntervals(Attack):
    """Matches rows by the time between their dates, which one shift of a person's dates leaves as it was.

    It counts the released rows with a real row's intervals, alone and together with every column that is no date.
    Where the release says whose each row is, the time since the person's row before counts as an interval too.
    """

    name = "date-intervals"
    needs = frozenset({"release"})
    tasks = ANY_TASK
    default = True
    effort = (0.002, 0.003)

    def suits(self, table: Table) -> bool:
        return bool(_dates(table))

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        real, release = evidence.rows, given(evidence.release)
        dates = [j for j in _dates(real) if real.names[j] not in release.generalized]
        others = [j for j, name in enumerate(real.names) if j not in dates and name not in release.generalized]
        linked = real.people is not None and release.people is not None
        gaps = np.hstack([date_gaps(table, dates, linked=linked) for table in (real, release)])
        rest = np.hstack([np.vstack([table.values.T[others], table.labels]) for table in (real, release)])
        within, whole = (_keys(lines) for lines in (gaps, np.vstack([gaps, rest])))
        signals = np.column_stack([_share(keys, len(real)) for keys in (whole, within, _keys(rest))])
        return Scores(np.minimum(signals, 1) @ [4, 1, 1], signals=np.minimum(signals, 2))


def _dates(table: Table) -> list[int]:
    forms = (column.date_format for column in table.columns)
    return [j for j, form in enumerate(forms) if form and not form.startswith(("%H", "%I"))]


def date_gaps(table: Table, dates: list[int], *, linked: bool) -> Floats:
    """Intervals x rows, in days from each row's earliest date; the last is the time since the person's row before."""
    days = table.values.T[dates].astype(np.float64)
    earliest, before = np.fmin.reduce(days, axis=0, initial=np.inf), np.full(len(table), np.nan)
    if linked and dates:
        order = np.lexsort((earliest, table.persons))
        with np.errstate(invalid="ignore"):
            before[order[1:]] = np.where(np.diff(table.persons[order]) == 0, np.diff(earliest[order]), np.nan)
    return np.vstack([days - earliest, before]).round(4)


def _keys(lines: Floats) -> Ints:
    return combined(np.array([np.unique(line, return_inverse=True)[1] for line in lines]))


def _share(keys: Ints, real: int) -> Floats:
    """For each real row, the released rows with its key for each real one that has it."""
    own, released = (np.bincount(part, minlength=keys.max() + 1) for part in (keys[:real], keys[real:]))
    return released[keys[:real]] / own[keys[:real]]
