"""Re-identification in words, for the page and the terminal."""

import math
from collections.abc import Iterator

from pettk.api import Cell, DataSummary, Estimate, Reidentification, listed


def singled_out(found: Reidentification, whose: str = "real") -> str:
    """Of the rows before any protection."""
    said = (
        f"Of the {found.rows:,} {whose} rows, {found.unique_rows:,} are unique in their quasi-identifiers, and "
        f"{found.rows_under_k:,} have a combination that fewer than {found.k} people have."
    )
    if found.weighted:
        said += f" Matched against the population, about {found.expected:,.0f} unique rows would find the right person."
    if found.people is not None:
        said += f" Of the {found.people:,} people or households, {found.unique_people:,} have a unique row"
        said += f", and about {found.expected_people:,.0f} would be matched." if found.weighted else "."
    return said + " If the table is a sample, --weight gives the matches in the population." * (not found.weighted)


def by_column(found: Reidentification) -> list[list[str]]:
    """A header, and a line for each column left out, from the one that causes most. Empty for a single column."""
    if len(found.by_column) < 2:
        return []
    lines = [("nothing", found.unique_rows, found.rows_under_k, found.expected)]
    for name in sorted(found.by_column, key=found.by_column.__getitem__):
        lines.append((name, found.unique_by_column[name], found.under_k_by_column[name], found.by_column[name]))
    header = ["left out", "unique rows", f"rows under {found.k}", *["right matches"] * found.weighted]
    return [header, *([name, *(f"{count:,.0f}" for count in counts)][: len(header)] for name, *counts in lines)]


def outsider(cell: Cell, data: DataSummary) -> Iterator[str]:
    """What someone achieves on this cell's table who knows only the quasi-identifiers."""
    if found := cell.linkage.get("reidentified"):
        known = listed([*map(repr, data.quasi_identifiers or ())], most=8)
        yield f"Someone who knows only a person's {known}, and that they are in it, picks their row {_times(found)}."
    if (right := cell.linkage.get("sensitive-guessed")) and (gain := cell.linkage.get("sensitive-gained")):
        yield (
            f"They then guess {data.sensitive or data.target!r} right {_times(right)}, against "
            f"{round(100 * (right.value - gain.value))} if that row were not there."
        )


def _times(found: Estimate) -> str:
    return f"{round(100 * found.value)} times in 100 (at worst {math.ceil(100 * found.high - 1e-9)})"
