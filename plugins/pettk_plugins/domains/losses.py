"""What finding the domains cost each column. This reads the rows exactly, so it is for their holder alone."""

from collections import Counter

import numpy as np

from pettk.api import Column, Floats, Table

_NOTED = 0.01
"""The share of its cells that a column must lose to be named."""
_MOST_NAMED = 10


def losses(real: Table, fitted: Table, rows: int) -> tuple[dict[str, float], tuple[str, ...]]:
    """Figures and notes on how `fitted` differs from `real`, which loses so many `rows` for their class."""
    found = [
        (count, figure, old.name, said)
        for j, (old, new) in enumerate(zip(real.columns, fitted.columns, strict=True))
        if not old.declared
        for count, figure, said in _losses(old, new, real.values[:, j])
        if count
    ]
    details = Counter({"rows-of-unfound-classes": rows} if rows else {})
    for count, figure, _, _ in found:
        details[figure] += count
    noted = sorted((one for one in found if one[0] >= _NOTED * len(real)), key=lambda one: -one[0])
    notes = [
        f"In {name!r}, {count / len(real):.0%} of the cells {said}" for count, _, name, said in noted[:_MOST_NAMED]
    ]
    if len(noted) > _MOST_NAMED:
        notes.append(f"{len(noted) - _MOST_NAMED} more columns lost less. --write-schema drafts a schema for all.")
    if rows:
        notes.insert(
            0,
            f"{rows:,} {'row was' if rows == 1 else 'rows were'} left out, since too few people hold their class of "
            f"{real.target!r} for it to be found privately. Name all its classes in --classes to keep them.",
        )
    return {figure: float(count) for figure, count in details.items()}, tuple(notes)


def _losses(old: Column, new: Column, cells: Floats) -> list[tuple[int, str, str]]:
    """For each way in which cells were changed: their number, the figure that counts them, and what to say."""
    if old.numeric:
        low, high = np.array(new.bounds, dtype=cells.dtype)
        changed, figure, domain = (cells < low) | (cells > high), "cells-clipped", "bounds"
        said = "were clipped to the bounds that were found"
    else:
        changed = np.isin(cells, np.flatnonzero(~np.isin(old.categories, new.categories)))
        figure, domain = "unfound-cells-blanked" if new.nullable else "cells-filled", "categories"
        said = "lost their category, which too few people hold for it to be found"
    ways = [(int(changed.sum()), figure, f"{said}. Declare its `{domain}` to keep them.")]
    if not new.nullable:
        said = f"were missing and were filled in. Declare its `{domain}` and `nullable = true` to keep them."
        ways.append((int(np.isnan(cells).sum()), "cells-filled", said))
    return ways
