"""The target's cells to classes, or to the numbers of a regression."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from pettk.base import Floats, InputError
from pettk.data.inference.columns import Feature, find_measure, read_categories, read_feature
from pettk.data.inference.conventions import Conventions
from pettk.data.limits import check_categories
from pettk.data.raw import NESTED, Cells, Words, counted, number_text
from pettk.data.schema import Declaration

ONE_CLASS = ("all",)
_SCALE = 5
"""From this many different numbers, classes may be the steps of a scale."""


@dataclass(frozen=True, eq=False)
class Target:
    classes: tuple[str, ...]
    codes: Floats
    """NaN where a row has no label."""
    cuts: tuple[float, ...] | None = None
    numbers: Feature | None = None
    """A regression's target. All its rows are of one class."""
    declared: bool = True
    """Whether the classes are known without the rows."""


def read_target(name: str, cells: Cells, conventions: Conventions, declared: Declaration, keep: bool) -> Target:
    words = conventions.without_missing(name, cells.as_words(), declared.categories or ())
    if not any(words.words) or (NESTED in words.words and not declared.public):
        raise InputError(f"the target {name!r} holds no labels; choose another --target")
    if declared.nullable is False and "" in words.words:
        raise InputError(
            f"the target {name!r} has rows with no value; set `nullable = true` in the schema to drop them"
        )
    task, bins = conventions.options.task, conventions.options.bins
    if bins is not None:
        if task == "regression":
            raise InputError("--bins makes classes and --task regression predicts numbers; give one of them")
        return _binned(name, words, conventions, bins)
    if task is None and not keep and declared.kind != "categorical":
        task = _guess(name, words, conventions)
    if task == "regression":
        return _numbers(name, words, conventions, declared)
    classes, codes = read_categories(name, words, conventions, declared)
    check_categories(len(classes), name, conventions.options, target=True)
    return Target(classes, codes, declared=declared.categories is not None)


def _guess(name: str, cells: Words, conventions: Conventions) -> Literal["classification", "regression"]:
    distinct, rows = sum(map(bool, cells.words)), len(cells.codes)
    reading = find_measure(name, cells, conventions, Declaration()) if distinct >= _SCALE else None
    if reading is not None and reading.date_format is None:
        values = np.unique(reading.values[~np.isnan(reading.values)])
        whole = bool((values == values.round()).all())
        numbered = values[0] in (0, 1) and values[-1] <= 1.1 * len(values) and rows >= 5 * len(values)
        if distinct > 10 and not (whole and (len(values) <= 20 or numbered)):
            return "regression"
        conventions.warnings.append(
            f"the target {name!r} was read as {distinct} classes; if its numbers are a scale, give --task regression"
        )
    if distinct > max(rows / 2, 10):
        raise InputError(
            f"the target {name!r} has {distinct:,} different values in {rows:,} rows, too many to be classes; "
            "choose another --target"
        )
    return "classification"


def _numbers(name: str, cells: Words, conventions: Conventions, declared: Declaration) -> Target:
    reading = find_measure(name, replace(cells, nominal=False), conventions, Declaration(kind="numeric"))
    readable = 0 if reading is None else cells.counts[~np.isnan(reading.values)].sum()
    if declared.kind not in (None, "numeric") or 2 * readable <= cells.counts[[*map(bool, cells.words)]].sum():
        raise InputError(f"a regression predicts numbers, and the target {name!r} holds text; leave --task out")
    feature = read_feature(name, cells, conventions, replace(declared, kind="numeric", nullable=True), keep=True)
    assert isinstance(feature, Feature)
    if declared.nullable is False and np.isnan(feature.values).any():
        raise InputError(f"the target {name!r} has cells that are no number; set `nullable = true` to drop their rows")
    feature = replace(feature, column=replace(feature.column, nullable=False))
    return Target(ONE_CLASS, feature.values * 0, numbers=feature)


def _binned(name: str, cells: Words, conventions: Conventions, bins: object) -> Target:
    reading = conventions.numbers(name, cells)
    conventions.accept(reading)
    values = reading.values[cells.codes]
    present = values[~np.isnan(values)]
    if len(present) < np.array([bool(word) for word in cells.words])[cells.codes].mean() * len(values) / 2:
        raise InputError(f"--bins needs a numeric target and {name!r} is not one; leave --bins out")
    if isinstance(bins, int):
        check_categories(bins, name, conventions.options, target=True)
        distinct = np.unique(present)
        quantiles = np.quantile(present, np.arange(1, bins) / bins, method="higher")
        # Where many rows share the lowest value, they make a class of their own.
        cuts = tuple(np.unique(np.maximum(quantiles, distinct[:2][-1])).tolist())
        conventions.warnings.append(
            f"the target was cut into {counted(len(cuts) + 1, 'class')} at points read from the rows, which no "
            "guarantee covers; give --bins A,B to set them"
        )
    else:
        cuts = tuple(np.array(bins, dtype=float).tolist())
    names = [number_text(cut) for cut in cuts]
    classes = (f"<{names[0]}", *(f"[{low}, {high})" for low, high in pairwise(names)), f">={names[-1]}")
    return Target(classes, bin_codes(values, cuts), cuts, declared=not isinstance(bins, int))


def bin_codes(values: Floats, cuts: tuple[float, ...]) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values, side="right"))
