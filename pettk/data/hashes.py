"""The hashes by which a table is known again: as its source holds it, and as it was read."""

import hashlib

import numpy as np

from pettk.base import Floats
from pettk.data.raw import Cells, Words, fold
from pettk.data.spelling.missing import MISSING_WORDS
from pettk.data.spelling.numbers import read_plain


def values_hash(values: Floats) -> str:
    """Of these numbers in this order, at full precision."""
    return hashlib.sha256(np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).data).hexdigest()


def cells_hash(cells: Cells) -> str:
    """Of a source's column. It is the same in any order of the rows, and whether numbers come as text or not."""
    if isinstance(cells, Words):
        words = cells.words if cells.plain else ["" if fold(word) in MISSING_WORDS else word for word in cells.words]
        if (numbers := read_plain(words)) is None:
            held = sorted(f"{word}\0{count}" for word, count in zip(words, cells.counts.tolist(), strict=True) if word)
            return hashlib.sha256("\0".join(held).encode()).hexdigest()
        values = numbers[cells.codes]
    else:
        values = cells.values
    # Single precision, since programs that read the same text disagree about a number's last bit.
    with np.errstate(over="ignore"):
        return values_hash(np.sort(values[np.isfinite(values)].astype(np.float32)))
