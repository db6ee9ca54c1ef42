"""Real and released rows counted in the cells of a few columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pettk.api import Floats, Ints, compiled

Codes = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Cells:
    """The cell of each row in some columns, as numbers below each column's size."""

    codes: Codes
    """Columns x rows: the real rows, and then the released ones."""
    sizes: Ints
    rows: int
    """How many rows are real."""

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        return cls(np.vstack([part.codes for part in parts]), np.hstack([part.sizes for part in parts]), parts[0].rows)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, columns: slice) -> "Cells":
        return Cells(self.codes[columns], self.sizes[columns], self.rows)

    @property
    def scale(self) -> float:
        """What brings the released counts to the total of the real ones."""
        return self.rows / (self.codes.shape[1] - self.rows)


def excess(real: Any, released: Any) -> Any:
    """How far the released count of a cell passes the real one, between -1/2 and 1. Small cells say the most."""
    return (released - real) / (released + 2 * real + 1e-9)


def summed_excess(cells: Cells, marginals: Ints, classes: Cells | None = None) -> Floats:
    """Each real row's `excess` in its cell, summed over the marginals: among all rows, and then within its class.

    `marginals` has one, two or three column numbers in each row.
    """
    total = cells.codes.shape[1]
    labels, count = (np.zeros(total, np.uint32), 1) if classes is None else (classes.codes[0], int(classes.sizes[0]))
    most = int(cells.sizes[marginals].prod(axis=1).max(initial=0)) * count
    real, released = np.empty((2, most), np.int32)
    buffers = np.empty(total, np.uint32), real, released, np.empty(most, np.complex128)
    sums = np.zeros(cells.rows, np.complex128)
    _add_excess(cells.codes, cells.sizes, marginals, labels, count, cells.scale, *buffers, sums)
    return np.array([sums.real, sums.imag])


@compiled(
    reads="uint32[:,:] int64[:] int64[:,:] uint32[:] int64 float64",
    writes="uint32[:] int32[:] int32[:] complex128[:] complex128[:]",
)
def _add_excess(
    codes: Codes,
    sizes: Ints,
    marginals: Ints,
    labels: Codes,
    classes: int,
    scale: float,
    cell_of: Codes,
    real: Ints,
    released: Ints,
    by_cell: NDArray[np.complex128],
    sums: NDArray[np.complex128],
) -> None:
    """Count each marginal by class, and add each cell's excess to the real rows in it.

    The excess among all rows and that within the class are held as the two parts of a complex number.
    """
    rows = len(sums)
    for marginal in range(len(marginals)):
        size = np.uint32(classes)
        for i in range(len(labels)):
            cell_of[i] = labels[i]
        for place in range(marginals.shape[1]):
            j = marginals[marginal, place]
            for i in range(len(labels)):
                cell_of[i] += size * codes[j, i]
            size = np.uint32(size * sizes[j])
        for cell in range(size):
            real[cell] = released[cell] = 0
        for i in range(rows):
            real[cell_of[i]] += 1
        for i in range(np.uint64(rows), np.uint64(len(labels))):
            released[cell_of[i]] += 1
        for first in range(0, size, classes):
            own, shown = 0, 0
            for cell in range(first, first + classes):
                own, shown = own + real[cell], shown + released[cell]
            overall = (scale * shown - own) / (scale * shown + 2 * own) if own else 0.0
            for cell in range(first, first + classes if own else first):
                within = (scale * released[cell] - real[cell]) / (scale * released[cell] + 2 * real[cell])
                by_cell[cell] = complex(overall, within)
        for i in range(rows):
            sums[i] += by_cell[cell_of[i]]
