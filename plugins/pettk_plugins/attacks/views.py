"""The candidates in each of the forms in which a model may store something of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pettk.api import Contents, Floats, Table

_MOST_SCALINGS = 4
_MOST_SIBLINGS = 12


@dataclass(frozen=True, eq=False)
class View:
    """Some columns of the candidates, in some units."""

    cells: Floats
    """Rows x columns, NaN where missing."""
    scaled: bool = False
    """Whether the units are the model's own, and not the table's."""
    names: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Stored:
    """A model's contents beside the candidates."""

    contents: Contents
    rows: Table

    @cached_property
    def raw(self) -> list[View]:
        """The numeric features; those with the categories that are spelt as numbers; and any set that is listed."""
        columns = {name: _numbers(self.rows, name) for name in self.rows.names}
        features = self.rows.features
        numeric = tuple(column.name for column in features.columns if column.numeric)
        spelt = tuple(name for name in features.names if columns[name] is not None)
        listed = (names for names in self.contents.labels.values() if len(names) > 1 and {*names} <= {*spelt})
        target = (self.rows.target,) * (self.rows.task == "regression")
        sets = filter(None, dict.fromkeys([numeric, spelt, *listed, target]))
        return [View(np.stack([columns[name] for name in names], axis=1), names=names) for names in sets]  # type: ignore[misc]

    @cached_property
    def encoded(self) -> list[View]:
        """The rows as each of the model's encoders gives them."""
        names = self.rows.features.names
        own = (one for one in self.contents.encoders if tuple(column.name for column in one.columns) == names)
        return [View(encoder.transform(self.rows), scaled=True) for encoder in own]

    @cached_property
    def scaled(self) -> list[View]:
        """In the model's units: by its encoders, or else by any two vectors that would serve as centres and scales."""
        if self.encoded:
            count = int(self.rows.features.numeric.sum())
            return [View(view.cells[:, :count], scaled=True) for view in self.encoded if count]
        found = []
        for view in self.raw:
            with np.errstate(all="ignore"):
                low, high = np.fmin.reduce(view.cells), np.fmax.reduce(view.cells)
                for centre, scale in self.pairs(view):
                    reach = (high - low) / scale
                    if np.mean((low <= centre) & (centre <= high) & (reach >= 0.5) & (reach < 200)) > 0.7:
                        cells = (view.cells - centre) / np.where(scale > 0, scale, 1)
                        # Those first under which a column's range is nearest to a standardized one's.
                        found.append((np.abs(np.log(np.median(reach[reach > 0]) / 5)), View(cells, True)))
        return [view for _, view in sorted(found, key=lambda pair: pair[0])[:_MOST_SCALINGS]]

    @cached_property
    def views(self) -> list[View]:
        """All of them, and of an encoding the whole and the part that is not numbers."""
        count = int(self.rows.features.numeric.sum())
        mixed = [view for view in self.encoded if view.cells.shape[1] > count]
        return [*self.raw, *self.scaled, *mixed, *(View(view.cells[:, count:], True) for view in mixed if count)]

    @cached_property
    def _by_width(self) -> dict[int, list[tuple[str, NDArray[Any]]]]:
        found = defaultdict(list)
        for path, array in self.contents.numbers.items():
            # Whole numbers in a vector are places, such as a tree's children. In a matrix they may be rows.
            if array.size and array.ndim <= 2 and (array.dtype.kind == "f" or array.ndim == 2):
                matrix = np.atleast_2d(array)
                found[matrix.shape[1]].append((path, matrix))
                if array.ndim == 2 and len(matrix) != matrix.shape[1]:
                    found[len(matrix)].append((path, matrix.T))
        return found

    def matrices(self, view: View) -> list[tuple[str, NDArray[Any]]]:
        """The arrays, by path, that have an entry for each of the view's columns. A vector is a matrix of one row."""
        return self._by_width.get(view.cells.shape[1], [])

    def pairs(self, view: View) -> Iterator[tuple[Floats, Floats]]:
        """Any two such vectors that one part of the model holds, in either order."""
        siblings = defaultdict(list)
        for path, matrix in self.matrices(view):
            if len(matrix) == 1:
                siblings[path.rpartition(".")[0]].append(matrix[0].astype(np.float64))
        for vectors in siblings.values():
            yield from permutations(vectors[:_MOST_SIBLINGS], 2)


def _numbers(rows: Table, name: str) -> Floats | None:
    column, values = rows.columns[rows.index(name)], rows.values[:, rows.index(name)]
    if column.numeric:
        return values
    try:
        spelt = np.array([*map(float, column.categories), np.nan], dtype=values.dtype)
    except ValueError:
        return None
    return spelt[np.nan_to_num(values, nan=-1).astype(np.int64)]
