"""What finding the domains cost each column. This reads the rows exactly, so it is for their holder alone."""

import numpy as np

from pettk.api import Bools, Column, Floats, Table

_NOTED = 0.01
"""The share of its cells that a column must lose to be named."""
_MOST_NAMED = 10


def losses(real: Table, fitted: Table, lost: Bools) -> tuple[dict[str, float], tuple[str, ...]]:
    """Figures and notes on how `fitted` differs from `real`, whose `lost` rows are of a class that was not found."""
    found = [
        (count, said)
        for j, (old, new) in enumerate(zip(real.columns, fitted.columns, strict=True))
        if not old.declared
        for count, said in _losses(old, new, real.values[:, j])
    ]
    details = {
        "cells-outside-domain": float(sum(count for count, _ in found)),
        "rows-of-unfound-classes": float(lost.sum()),
    }
    noted = sorted((one for one in found if one[0] >= max(_NOTED * len(real), 1)), key=lambda one: -one[0])
    notes = [said.format(share=f"{count / len(real):.0%}") for count, said in noted[:_MOST_NAMED]]
    if len(noted) > _MOST_NAMED:
        notes.append(f"{len(noted) - _MOST_NAMED} more columns lost less. --write-schema drafts a schema for all.")
    if count := int(lost.sum()):
        notes.insert(
            0,
            f"{count:,} {'row was' if count == 1 else 'rows were'} left out, since too few people hold their class of "
            f"{real.target!r} for it to be found privately. Name all its classes in --classes to keep them.",
        )
    return details, tuple(notes)


def _losses(old: Column, new: Column, cells: Floats) -> list[tuple[int, str]]:
    """For each way in which cells were changed, their number and a sentence with a place for their share."""
    start = f"In {old.name!r}, ".replace("{", "{{").replace("}", "}}") + "{share} of the cells"
    if old.numeric:
        low, high = np.array(new.bounds, dtype=cells.dtype)
        outside = int(((cells < low) | (cells > high)).sum())
        ways = [(outside, f"{start} were clipped to the bounds that were found. Declare its `bounds` to keep them.")]
    else:
        unfound = np.flatnonzero(~np.isin(old.categories, new.categories))
        said = f"{start} lost their category, which too few hold to be found. Declare its `categories` to keep them."
        ways = [(int(np.isin(cells, unfound).sum()), said)]
    if not new.nullable:
        domain = "bounds" if old.numeric else "categories"
        said = f"{start} were missing and were filled in. Declare its `{domain}` and `nullable = true` to keep them."
        ways.append((int(np.isnan(cells).sum()), said))
    return ways
