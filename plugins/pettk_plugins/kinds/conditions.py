"""Drawn rows that meet a condition, by rejection: so they follow the conditional distribution exactly."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pettk.api import UNKNOWN, Bools, Column, Floats, InputError, Table, listed, suggest

Read: TypeAlias = Callable[[Column, list[Any]], Floats]

_RAREST = 200_000
"""It gives up where fewer than one row in so many meets the condition."""


def drawn_where(batch: Callable[[], Table], rows: int, where: Mapping[str, Any] | None, read: Read) -> Table:
    if not isinstance(where := {} if where is None else where, Mapping):
        raise InputError('where is a dict of columns and values, such as {"region": "north", "age": (30, 39)}')
    parts, drawn, found, met = [], 0, 0, set[str]()
    while found < rows:
        if drawn >= _RAREST * (found + 1):
            names = listed([repr(name) for name in where if name not in met] or [*map(repr, where)], most=None)
            raise InputError(
                f"the condition on {names} is impossible or too rare: {found} of {drawn:,} rows met it; "
                "widen it, as with a range (lowest, highest) for a number"
            )
        table = batch()
        meets = {name: _meeting(table.with_target_column(), str(name), wanted, read) for name, wanted in where.items()}
        parts.append(table.take(np.all([np.ones(len(table), dtype=bool), *meets.values()], axis=0)))
        drawn, found = drawn + len(table), found + len(parts[-1])
        met |= {name for name, meeting in meets.items() if meeting.any()}
    # A step may list other categories in each batch, as for cells with several answers.
    columns = [
        replace(own[0], categories=tuple(dict.fromkeys(word for one in own for word in one.categories)))
        for own in zip(*(part.columns for part in parts), strict=True)
    ]
    values = np.concatenate([part.recoded(columns).values for part in parts])
    labels = np.concatenate([part.labels for part in parts])
    return replace(parts[0], columns=tuple(columns), values=values[:rows], labels=labels[:rows])


def _meeting(flat: Table, name: str, wanted: Any, read: Read) -> Bools:
    column, own = flat.columns[j := flat.index(name)], flat.values[:, j]
    cells, span = [wanted] if _is_single(wanted) else [*wanted], isinstance(wanted, tuple) and column.numeric
    if not cells or not all(map(_is_single, cells)) or (span and len(cells) != 2):
        raise InputError(f"the condition on {name!r} is a value, a list of values, or a tuple (lowest, highest)")
    values = read(column, cells).astype(own.dtype)
    if not column.numeric and not column.separator and (values == UNKNOWN).any():
        near = suggest(str(cells[int((values == UNKNOWN).argmax())]), column.categories)
        raise InputError(f"the condition on {name!r} names a value that the synthesizer never gives; {near}")
    if (np.isnan(values) & pd.notna(cells)).any():
        raise InputError(f"the condition on {name!r} has a value that is not of its kind; for any missing, give None")
    if span:
        low, high = np.where(np.isnan(values), [-np.inf, np.inf], values)
        return (low <= own) & (own <= high)
    return np.isin(own, values) | (np.isnan(own) & np.isnan(values).any())


def _is_single(value: Any) -> bool:
    return not pd.api.types.is_list_like(value)
