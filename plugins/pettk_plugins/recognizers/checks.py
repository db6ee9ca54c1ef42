"""What in a table would make its figures mislead."""

import re
from dataclasses import replace

import numpy as np

from pettk.api import Column, Floats, Ints, Table

_RARE = 10
_SAMPLE = 5000


def table_warnings(table: Table) -> list[str]:
    warnings = []
    copies = _repeated_rows(table) if table.people is None else 0
    if copies > len(table) / 100 and copies > _copies_by_chance(table):
        warnings.append(
            f"{copies:,} of the {len(table):,} rows repeat an earlier row, which is more than chance explains; copies "
            "on both sides of a split flatter utility and hide membership, so remove any that are one person's"
        )
    # A class that still fewer hold is left out, and is not to be named.
    held = table.holders(table.labels, len(table.classes))
    if (rare := int(((held >= table.rare_below) & (held < _RARE)).sum())) and table.task == "classification":
        warnings.append(
            f"fewer than {_RARE} people are in {rare} of the classes, which is too few rows to split well; figures "
            "that average over classes will be unsteady, so merge rare classes"
        )
    warnings += [
        f"column {column.name!r} looks like a spreadsheet's serial dates, and is read as plain numbers; "
        "format it as dates there to have it written back as dates"
        for column in table.columns
        if _serial_dates(column)
    ]
    # Shuffled, because a file that is sorted by class would make any constant column look telling.
    rows = np.random.default_rng(0).permutation(len(table))[:_SAMPLE]
    values, labels = table.values[rows], table.labels[rows]
    warnings += [
        f"column {name!r} gives the target away almost by itself; if it is not known beforehand, --drop it"
        for j, name in enumerate(table.names)
        if _gives_away(values[:, j], labels)
    ]
    return warnings


def _serial_dates(column: Column) -> bool:
    """Whether it is named like a date, and its numbers are days from 1900 to some day between 1927 and 2064."""
    named = re.search(r"(?i:(?<![a-z])(date|dob)(?![a-z]))|[a-z]Date", column.name)
    plain = column.numeric and not column.date_format
    return bool(named) and plain and column.bounds[0] >= 10_000 and column.bounds[1] <= 60_000


def _repeated_rows(table: Table) -> int:
    seen: set[int] = set()
    for start in range(0, len(table), 1024):
        block = table.values[start : start + 1024]
        block = np.where(np.isnan(block), np.inf, block)
        labels = table.labels[start : start + 1024].tolist()
        seen.update(hash((row.tobytes(), label)) for row, label in zip(block, labels, strict=True))
    return len(table) - len(seen)


def _copies_by_chance(table: Table) -> int:
    """Twice as many as with each column shuffled by itself: strangers often agree in a few short columns."""
    rng = np.random.default_rng(0)
    return 2 * _repeated_rows(replace(table, values=rng.permuted(table.values, axis=0)))


def _gives_away(values: Floats, labels: Ints) -> bool:
    """Whether, with the rows in the column's order, neighbours differ in class far less often than by chance."""
    shares = np.bincount(labels) / len(labels)
    chance = 1 - float(shares @ shares)
    if chance * len(labels) < 10:
        return False
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values, kind="stable")
    changes = labels[order][1:] != labels[order][:-1]
    tied = values[order][1:] == values[order][:-1]
    if tied.mean() > 0.8:
        return bool(changes[tied].mean() <= 0.05 * chance)
    return bool(changes.sum() - (np.count_nonzero(shares) - 1) <= 0.05 * chance * len(labels))
