"""What intervals and sets give away when they are drawn tightly round their members."""

import numpy as np

from pettk.api import Floats, Ints
from pettk_plugins.attacks.matching import Boxes

_STEPS = 8
_SURE = 1e-4
"""How near to 0 or 1 a probability may come."""


def sharpened(shares: Floats, boxes: Boxes, box_of: Ints) -> Floats:
    """Each row's chance of being a member, given that each mark of a group was set by one of its members.

    A mark is an interval's end or outermost stretch, or a category in a set. `shares` are the chances that the counts
    of released rows alone give, and `box_of` is a box that holds each row, or -1. The method is belief propagation.
    """
    inside = np.flatnonzero(box_of >= 0)
    box = box_of[inside]
    rows, marks = _marks(boxes, box, inside)
    if not len(rows):
        return shares
    chances = np.clip(shares[inside], _SURE, 1 - _SURE)
    odds, wanted = chances / (1 - chances), np.bincount(box, chances)
    messages, sizes = np.ones(len(rows)), np.bincount(box)
    spare = np.maximum(sizes - wanted, _SURE)
    for _ in range(_STEPS):
        # A mark speaks for a row as far as its other rows are unlikely to be members.
        absent = -np.log1p(odds[rows] / messages)
        nobody_else = np.exp(np.bincount(marks, absent)[marks] - absent)
        change = np.sqrt(1 / np.maximum(1 - nobody_else, _SURE) / messages)
        messages *= change
        odds *= np.exp(np.minimum(np.bincount(rows, np.log(change), len(odds)), 30))
        # A box holds a known number of members, so what one row gains its neighbours lose.
        for _ in range(3):
            held = np.bincount(box, odds / (1 + odds))
            odds *= (wanted / np.where(sizes, held, 1) * np.maximum(sizes - held, _SURE) / spare)[box]
            np.clip(odds, 1e-12, 1e12, out=odds)
    shares = shares.copy()
    shares[inside] = odds / (1 + odds)
    return shares


def _marks(boxes: Boxes, box: Ints, inside: Ints) -> tuple[Ints, Ints]:
    """Each pair of a row, by its place in `inside`, and a numbered mark that it is on.

    Only those columns count in which nearly every mark has a real row on it, since the others were not drawn tightly.
    """
    first = np.unique(boxes.groups, return_index=True)[1]
    rows: list[Ints] = [np.empty(0, dtype=np.int64)]
    marks, start = rows.copy(), 0
    for side in boxes.sides:
        for claims, (row, mark) in side.marks(box, inside):
            numbers = boxes.groups[box[row]] * claims.shape[1] + mark
            if np.count_nonzero(np.diff(np.sort(numbers), prepend=-2)) >= 0.95 * claims[first].sum():
                rows.append(row)
                marks.append(start + numbers)
                start += claims[first].size
                break
    return np.concatenate(rows), np.concatenate(marks)
