"""The target's cells to classes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pettk.base import Floats, InputError
from pettk.data.inference.columns import find_measure, read_categories
from pettk.data.inference.conventions import Conventions
from pettk.data.limits import check_categories
from pettk.data.raw import NESTED, Cells, Words, counted, number_text
from pettk.data.schema import Declaration


@dataclass(frozen=True, eq=False)
class Target:
    classes: tuple[str, ...]
    codes: Floats
    """NaN where a row has no label."""
    cuts: tuple[float, ...] | None = None


def read_target(name: str, cells: Cells, source: Conventions, declared: Declaration, keep: bool) -> Target:
    words = source.without_missing(name, cells.as_words(), declared.categories or ())
    if not any(words.words) or NESTED in words.words:
        raise InputError(f"the target {name!r} holds no labels; choose another --target")
    if source.options.bins is not None:
        return _binned(name, words, source, source.options.bins)
    if not keep and declared.kind != "categorical":
        _check_discrete(name, words, source)
    classes, codes = read_categories(name, words, source, declared)
    check_categories(len(classes), name, source.options, target=True)
    return Target(classes, codes)


def _check_discrete(name: str, cells: Words, source: Conventions) -> None:
    distinct, rows = sum(map(bool, cells.words)), len(cells.codes)
    if distinct <= 10:
        return
    reading = find_measure(name, cells, source, None)
    if reading is not None and reading.date_format is None:
        values = np.unique(reading.values[~np.isnan(reading.values)])
        whole = bool((values == values.round()).all())
        numbered = values[0] in (0, 1) and values[-1] <= 1.1 * len(values) and rows >= 5 * len(values)
        if not (whole and (len(values) <= 20 or numbered)):
            raise InputError(
                f"the target {name!r} is continuous ({distinct:,} different numbers) and pettk evaluates classifiers; "
                "make classes with --bins 3 or --bins A,B, or --keep it if the numbers are classes"
            )
    if distinct > rows / 2:
        raise InputError(
            f"the target {name!r} has {distinct:,} different values in {rows:,} rows, too many to be classes; "
            "choose another --target"
        )


def _binned(name: str, cells: Words, source: Conventions, bins: object) -> Target:
    reading = source.numbers(name, cells)
    source.accept(reading)
    values = reading.values[cells.codes]
    present = values[~np.isnan(values)]
    if len(present) < np.array([bool(word) for word in cells.words])[cells.codes].mean() * len(values) / 2:
        raise InputError(f"--bins needs a numeric target and {name!r} is not one; leave --bins out")
    if isinstance(bins, int):
        check_categories(bins, name, source.options, target=True)
        distinct = np.unique(present)
        quantiles = np.quantile(present, np.arange(1, bins) / bins, method="higher")
        # Where many rows share the lowest value, they make a class of their own.
        cuts = tuple(np.unique(np.maximum(quantiles, distinct[:2][-1])).tolist())
        source.warnings.append(
            f"the target was cut into {counted(len(cuts) + 1, 'class')} at points read from the rows, which no "
            "guarantee covers; give --bins A,B to set them"
        )
    else:
        cuts = tuple(np.array(bins, dtype=float).tolist())
    names = [number_text(cut) for cut in cuts]
    classes = (f"<{names[0]}", *(f"[{low}, {high})" for low, high in pairwise(names)), f">={names[-1]}")
    return Target(classes, bin_codes(values, cuts), cuts)


def bin_codes(values: Floats, cuts: tuple[float, ...]) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values, side="right"))
