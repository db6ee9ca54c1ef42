"""The target's cells to classes, or to the numbers of a regression."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

import numpy as np

from pettk.api import Description, Floats, InputError, Quorum
from pettk.api.cells import (
    MANY,
    NESTED,
    OBVIOUS_MISSING,
    Cells,
    Declaration,
    Feature,
    Target,
    Words,
    bin_codes,
    number_text,
)
from pettk_plugins.kinds.columns import read_categories, read_feature
from pettk_plugins.kinds.conventions import Conventions
from pettk_plugins.kinds.measures import find_measure
from pettk_plugins.kinds.missing_codes import without_codes

ONE_CLASS = ("all",)
_SCALE = 5
"""From this many different numbers, classes may be the steps of a scale."""


def read_target(name: str, cells: Cells, conventions: Conventions, declared: Declaration, keep: bool) -> Target:
    said = conventions.description(name)
    words = without_codes(cells, (*said.missing, *(declared.missing or ())), conventions).as_words()
    task, bins = conventions.options.task, conventions.options.bins
    if bins is not None and task == "regression":
        raise InputError("--bins makes classes and --task regression predicts numbers; give one of them")
    if reading := find_measure(name, words, conventions, declared):
        conventions.say_missing(name, words, absent := conventions.missing(words), OBVIOUS_MISSING)
        labels = words.blanked(absent)
    else:
        labels = conventions.without_missing(name, words, declared.categories or ())
    labels = labels.blanked(labels.matching(NESTED.__eq__))
    if not any(labels.words):
        raise InputError(f"the target {name!r} holds no labels; choose another --target")
    if declared.nullable is False and "" in labels.words:
        raise InputError(
            f"the target {name!r} has rows with no value; set `nullable = true` in the schema to drop them"
        )
    if bins is not None:
        # The numbers are not released, so they keep their precision.
        exact = Declaration(decimals=15, unit=declared.unit, nullable=declared.nullable)
        binned = _binned(name, _numbers(name, labels, conventions, exact, "--bins").values, conventions, bins)
        return replace(binned, description=Description(label=said.label))
    if task is None and not keep and declared.kind != "categorical":
        values = reading.values[words.codes] if reading and not reading.date_format else None
        task = _guess(name, labels, values, conventions)
    if task == "regression":
        feature = _numbers(name, labels, conventions, declared, "--task")
        return Target(ONE_CLASS, feature.values * 0, numbers=feature)
    classes, codes = read_categories(
        name, labels, conventions, replace(declared, nullable=declared.nullable is not False)
    )
    conventions.check_categories(len(classes), name, target=True)
    said = replace(said, public=declared.categories or ())
    return Target(classes, codes, declared=declared.categories is not None, description=said)


def _guess(
    name: str, cells: Words, values: Floats | None, conventions: Conventions
) -> Literal["classification", "regression"]:
    """From the values that are left without the few rarest, so that an odd label does not make classes a scale."""
    distinct, rows, quorum = sum(map(bool, cells.words)), len(cells.codes), conventions.quorum
    if values is not None and (steps := len(quorum.usual(values))) >= _SCALE:
        low, high = quorum.ends(values)
        # Classes are numbered from 0 or 1 and fill their range, where counts thin out.
        numbered = low in (0, 1) and high <= 1.1 * steps and rows >= 5 * steps and (values > high / 2).mean() > 0.1
        whole = not quorum.reached(values % 1 > 0)
        if steps > 10 and not (whole and (steps <= 20 or numbered)):
            return "regression"
        conventions.warnings.append(
            f"the target {name!r} was read as {distinct} classes; if its numbers are a scale, give --task regression"
        )
    if distinct > max(rows / 2, 10):
        if values is not None:
            return "regression"
        raise InputError(
            f"the target {name!r} has {distinct:,} different values in {rows:,} rows, too many to be classes; "
            "choose another --target"
        )
    return "classification"


def _numbers(name: str, cells: Words, conventions: Conventions, declared: Declaration, flag: str) -> Feature:
    sample = cells.sample(20)
    lasts = (conventions.description(name).dtype or "").startswith("timedelta") or (
        2 * sum(":" in word for word in sample) > len(sample)
    )
    kind = declared.kind or ("duration" if lasts else "numeric")
    as_numbers = replace(declared, kind=kind, nullable=True) if declared.kind in (None, "numeric", "duration") else None
    feature = as_numbers and read_feature(name, cells, conventions, as_numbers, keep=True)
    filled = cells.counts[cells.matching(bool)].sum()
    if not isinstance(feature, Feature) or 2 * np.count_nonzero(~np.isnan(feature.values)) <= filled:
        raise InputError(f"{flag} needs a numeric target, and {name!r} holds text; leave {flag} out")
    if declared.nullable is False and np.isnan(feature.values).any():
        raise InputError(f"the target {name!r} has cells that are no number; set `nullable = true` to drop their rows")
    return replace(feature, column=replace(feature.column, nullable=False, missing_codes=()))


def _binned(name: str, values: Floats, conventions: Conventions, bins: int | Sequence[float]) -> Target:
    if isinstance(bins, int):
        conventions.check_categories(bins, name, target=True)
        cuts = _even_cuts(values, bins, conventions.quorum)
        if not cuts:
            raise InputError(
                f"nearly all rows have one value of {name!r}, so --bins {bins} finds no cut; give --bins A,B"
            )
    else:
        cuts = tuple(np.array(bins, dtype=float).tolist())
    names = [number_text(cut) for cut in cuts]
    classes = (f"<{names[0]}", *(f"[{low}, {high})" for low, high in pairwise(names)), f">={names[-1]}")
    return Target(classes, bin_codes(values, cuts), cuts, declared=not isinstance(bins, int))


def _even_cuts(values: Floats, classes: int, quorum: Quorum) -> tuple[float, ...]:
    """Round numbers near the quantiles. A class's name shows them, so none is a value that only a few people have."""
    distinct, codes = np.unique(values, return_inverse=True)
    rare = distinct[quorum.holders(codes, len(distinct)) < MANY]
    ordered = np.sort(values[~np.isnan(values)]).clip(*quorum.ends(values))
    slack, cuts = len(ordered) // (20 * classes), set()
    for place in (len(ordered) * i // classes for i in range(1, classes)):
        # Where many rows share the lowest value, they make a class of their own.
        above = ordered[min(place + slack, len(ordered) - 1) :]
        if len(above := above[above > ordered[0]]):
            low = min(ordered[max(place - slack - 1, 0)], ordered[np.searchsorted(ordered, above[0]) - 1])
            cuts.add(_round_between(float(low), float(above[0]), rare))
    return tuple(sorted(cuts))


def _round_between(low: float, high: float, avoid: Floats) -> float:
    """The roundest number above `low` and up to `high` that is not in `avoid`; of several, the most central."""
    top = math.ceil(math.log10(max(abs(low), abs(high))))
    for step in (factor * 10.0**power for power in range(top, top - 16, -1) for factor in (1, 0.5)):
        near = [float(f"{(round((low + high) / 2 / step) + shift) * step:.15g}") for shift in (0, 1, -1)]
        if found := [point for point in near if low < point <= high and point not in avoid]:
            return found[0]
    return high
