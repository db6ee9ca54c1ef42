"""One decision tree, grown to the least squared error (Breiman et al. 1984).

A class is learnt as a 0/1 indicator, whose squared error is proportional to the Gini impurity. Each feature is sorted
once for the whole forest. A node then only counts its rows at each distinct value, so it sorts nothing.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from pettk.base import Floats, Ints, compiled

_Node: TypeAlias = tuple[Ints, Ints, Floats, Floats, Floats]
"""A node's rows; the outputs, amounts and weights of all rows; and the node's tally."""

LEAF = -1
_NO_CUT, _CONSTANT = -1.0, -2.0
"""The merits of a feature whose cuts all leave too few rows on one side, and of one that has a single value."""
_ONE = np.uint64(1)
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_BIT_PLACES = np.argsort((_DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> np.uint64(58))
"""Which bit of a word is the only one set, by the top six bits of its product with a de Bruijn sequence."""


@dataclass(frozen=True, eq=False)
class Tree:
    """A row at node i goes on to `children[i]` if its `features[i]` is at most `cuts[i]`, and else to the node after.

    At a leaf the feature is `LEAF`, and the child is a row of `values`.
    """

    features: Ints
    cuts: Floats
    children: Ints
    values: Floats

    def add_to(self, total: Floats, columns: Floats) -> None:
        """Add each row's leaf to `total`, which is rows x outputs. `columns` is features x rows."""
        rows, pending = np.arange(len(total), dtype=np.uint32), np.empty((len(self.values), 3), np.int64)
        _add_leaves(columns, self.features, self.cuts, self.children, self.values, total, rows, pending)


class Grower:
    """Grows trees on one set of rows. Row i has the amount `amounts[i]` in output `outputs[i]`, and 0 in the others.

    Each split leaves `leaf` rows of some weight on either side.
    """

    def __init__(self, features: Floats, outputs: Ints, amounts: Floats, width: int, leaf: int) -> None:
        # Unless leaves count them, equal rows can be one row of their joint weight. An anonymised table has many.
        every = np.arange(len(features))
        first, row_of = _distinct(features, outputs, amounts) if leaf == 1 else (every, every)
        self._row_of: Ints = row_of
        rows, self._leaf = len(first), min(leaf, len(first))
        ranks, levels, uppers = np.empty((features.shape[1], rows), dtype=np.uint32), [], []
        for own, whole in zip(ranks, features.T, strict=True):
            levels.append(np.unique(column := whole[first]))
            own[:] = column > levels[-1][0] if len(levels[-1]) == 2 else np.searchsorted(levels[-1], column)
            uppers.append(np.flatnonzero(own if len(levels[-1]) == 2 and width == 1 else []).astype(np.uint32))
        self._data = (
            ranks,
            np.concatenate([np.empty(0, np.float32), *levels]),
            np.concatenate([np.empty(0, np.uint32), *uppers]),
            np.cumsum([[0, *map(len, levels)], [0, *map(len, uppers)]], axis=1),
            outputs[first].astype(np.uint32),
            amounts[first].astype(np.float64),
        )
        most = max(map(len, levels), default=0)
        self._nodes = np.empty(2 * rows, np.int32), np.empty(2 * rows, np.float32), np.empty(2 * rows, np.int32)
        self._values = np.empty((rows, width))
        self._room = (
            np.empty((rows + 1, 4), np.int64),
            np.zeros((most, 2 + width)),
            np.zeros(most // 64 + 1, np.uint64),
            np.zeros(most // 4096 + 1, np.uint64),
            np.empty((2, 2 + width)),
            np.empty((2, len(levels)), np.int64),
        )

    def grow(self, sample: Ints, rng: Generator, *, tried: int, depth: int | None) -> Tree:
        """`sample` says how often each row is drawn. Each split is the best on `tried` random features."""
        weights = np.bincount(self._row_of, sample).astype(np.float64, copy=False)
        if not len(rows := np.flatnonzero(weights > 0).astype(np.uint32)):
            raise ValueError("a tree's sample has no row")
        limits = tried, min(depth or len(rows), len(rows)), self._leaf, np.uint64(rng.integers(2**63))
        node_of = np.full(len(weights), 2**32 - 1, dtype=np.uint32)
        nodes = _grow(*self._data, weights, *limits, rows, node_of, *self._nodes, self._values, *self._room)
        (features, cuts, children), values = self._nodes, self._values[: (nodes + 1) // 2]
        return Tree(features[:nodes].copy(), cuts[:nodes].copy(), children[:nodes].copy(), values.copy())


def _distinct(features: Floats, outputs: Ints, amounts: Floats) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set."""
    seen: dict[tuple[bytes, int, float], int] = {}
    keys = zip(map(bytes, np.ascontiguousarray(features)), outputs.tolist(), amounts.tolist(), strict=True)
    numbers = np.array([seen.setdefault(key, len(seen)) for key in keys])
    return np.unique(numbers, return_index=True)[1], numbers


def _lowest_bit(word: np.uint64) -> int:
    return _BIT_PLACES[((word & (~word + _ONE)) * _DE_BRUIJN) >> np.uint64(58)]


def _merit(left: Floats, whole: Floats, leaf: int) -> float:
    """The fall in squared error from parting `left` from the rest, plus a constant.

    Each is a tally: a number of rows, their weight, and their weighted amount in each output.
    """
    below = above = 0.0
    for k in range(2, len(whole)):
        below += left[k] * left[k]
        above += (whole[k] - left[k]) * (whole[k] - left[k])
    allowed = (left[0] >= leaf) & (whole[0] - left[0] >= leaf)
    return below / left[1] + above / (whole[1] - left[1]) if allowed else _NO_CUT


def _only_cut(
    node: _Node, ranks: Ints, left: Floats, leaf: int, uppers: Ints, node_of: Ints, at: int
) -> tuple[float, int, int]:
    """`_best_cut` for one output and a feature of two values, as most encoded features are.

    It goes through the node's rows, or through `uppers`, all those with the higher value, if these are fewer.
    """
    rows, _, amounts, weights, whole = node
    marks, mark = ranks, 1
    if len(uppers) < len(rows):
        rows, marks, mark = uppers, node_of, at
    count = weight = amount = 0.0
    for row in rows:
        upper = np.float64(marks[row] == mark)
        count += upper
        weight += upper * weights[row]
        amount += upper * weights[row] * amounts[row]
    left[0], left[1], left[2] = whole[0] - count, whole[1] - weight, whole[2] - amount
    return _merit(left, whole, leaf) if 0 < count < whole[0] else _CONSTANT, 0, 1


def _best_cut(
    node: _Node, ranks: Ints, left: Floats, leaf: int, levels: int, tallies: Floats, met: Ints, met_words: Ints
) -> tuple[float, int, int]:
    """Its merit, and the ranks on either side of it.

    `tallies` has a tally for each rank. `met` has a bit for each rank that is in use, and `met_words` a bit for each
    word of `met` that is, so a small node skips the others. All three are left as zeros.
    """
    rows, outputs, amounts, weights, whole = node
    for row in rows:
        at = ranks[row]
        weight, amount, output = weights[row], amounts[row], np.uint32(2 + outputs[row])
        tallies[at, 0] += 1
        tallies[at, 1] += weight
        tallies[at, output] += weight * amount
    # With many rows to a rank, it is quicker to look at every rank than at every row.
    for place in range(min(levels, len(rows))):
        at = np.uint32(place) if levels <= len(rows) else ranks[rows[place]]
        used = np.uint64(tallies[at, 0] > 0)
        met[at >> 6] |= used << np.uint64(at & 63)
        met_words[at >> 12] |= used << np.uint64(at >> 6 & 63)
    for k in range(len(left)):
        left[k] = 0
    best, before = (_CONSTANT, 0, 0), 0
    for group in range(len(met_words)):
        while met_words[group]:
            word = 64 * group + _lowest_bit(met_words[group])
            met_words[group] &= met_words[group] - _ONE
            while met[word]:
                rank = 64 * word + _lowest_bit(met[word])
                met[word] &= met[word] - _ONE
                merit = _merit(left, whole, leaf)
                if left[0] > 0 and merit > best[0]:
                    best = merit, before, rank
                for k in range(len(left)):
                    left[k] += tallies[rank, k]
                    tallies[rank, k] = 0
                before = rank
    return best


def _tally(node: _Node, node_of: Ints, at: int) -> bool:
    """Fill in the node's tally, mark its rows as its own, and say whether its rows differ in what is learnt."""
    rows, outputs, amounts, weights, whole = node
    for k in range(len(whole)):
        whole[k] = 0
    first, mixed, weight, amount = amounts[rows[0]], False, 0.0, 0.0
    for row in rows:
        weight += weights[row]
        amount += weights[row] * amounts[row]
        mixed |= amounts[row] != first
        node_of[row] = at
    whole[0], whole[1] = len(rows), weight
    if len(whole) == 3:
        whole[2] = amount
        return mixed
    for row in rows:
        whole[2 + outputs[row]] += weights[row] * amounts[row]
        mixed |= outputs[row] != outputs[rows[0]]
    return mixed


def _partition(rows: Ints, column: Ints | Floats, highest: float) -> int:
    """Put the rows of at most this value first, and count them."""
    count = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[count] = rows[count], row
        count += np.uint64(column[row] <= highest)
    return int(np.int64(count))


@compiled(
    reads="uint32[:,:] float32[:] uint32[:] int64[:,:] uint32[:] float64[:] float64[:] int64 int64 int64 uint64",
    writes="uint32[:] uint32[:] int32[:] float32[:] int32[:] float64[:,:]"
    " int64[:,:] float64[:,:] uint64[:] uint64[:] float64[:,:] int64[:,:]",
    calls=(_lowest_bit, _merit, _only_cut, _best_cut, _tally, _partition),
)
def _grow(
    ranks: Ints,
    levels: Floats,
    uppers: Ints,
    starts: Ints,
    outputs: Ints,
    amounts: Floats,
    weights: Floats,
    tried: int,
    depth: int,
    leaf: int,
    state: np.uint64,
    rows: Ints,
    node_of: Ints,
    features: Ints,
    cuts: Floats,
    children: Ints,
    values: Floats,
    pending: Ints,
    tallies: Floats,
    met: Ints,
    met_words: Ints,
    sums: Floats,
    by_feature: Ints,
) -> int:
    """Depth first, with each node a range of `rows`. It returns the number of nodes.

    `levels` and `uppers` hold one feature's after another, and the two rows of `starts` say where each begins.
    """
    whole, left, order, constant_until = sums[0], sums[1], by_feature[0], by_feature[1]
    for feature in range(len(order)):
        order[feature], constant_until[feature] = feature, 0
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, len(rows), 0
    waiting, nodes, leaves = 1, 1, 0
    while waiting:
        waiting -= 1
        at, start, end, level = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]
        node = rows[start:end], outputs, amounts, weights, whole
        best, chosen = (_CONSTANT, 0, 0), LEAF
        splittable = _tally(node, node_of, at) and level < depth and end - start >= 2 * leaf
        for drawn in range(len(order) * splittable):
            if drawn >= tried and best[0] > _CONSTANT:
                break
            # A step of a Fisher-Yates shuffle, from a linear congruential generator with Knuth's constants.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = drawn + (np.int64(state >> np.uint64(33)) * (len(order) - drawn) >> 31)
            feature = order[other]
            order[other], order[drawn] = order[drawn], feature
            # A feature that is constant in a node is so in all those below it, and they are the next to come.
            if constant_until[feature] >= end:
                continue
            if starts[1, feature + 1] > starts[1, feature]:
                own = uppers[starts[1, feature] : starts[1, feature + 1]]
                found = _only_cut(node, ranks[feature], left, leaf, own, node_of, at)
            else:
                distinct = starts[0, feature + 1] - starts[0, feature]
                found = _best_cut(node, ranks[feature], left, leaf, distinct, tallies, met, met_words)
            if found[0] == _CONSTANT:
                constant_until[feature] = end
            elif found[0] > best[0]:
                best, chosen = found, feature

        if best[0] <= _NO_CUT:
            for k in range(2, len(whole)):
                values[leaves, k - 2] = whole[k] / whole[1]
            features[at], cuts[at], children[at], leaves = LEAF, 0, leaves, leaves + 1
            continue
        low, high = levels[starts[0, chosen] + best[1]], levels[starts[0, chosen] + best[2]]
        between = np.float32((np.float64(low) + np.float64(high)) / 2)
        features[at], cuts[at], children[at] = chosen, between if between < high else low, nodes
        middle = start + _partition(node[0], ranks[chosen], best[1])
        for child, begin, stop in ((nodes + 1, middle, end), (nodes, start, middle)):
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = child, begin, stop
            pending[waiting, 3], waiting = level + 1, waiting + 1
        nodes += 2
    return nodes


@compiled(
    reads="float32[:,:] int32[:] float32[:] int32[:] float64[:,:]",
    writes="float64[:,:] uint32[:] int64[:,:]",
    calls=(_partition,),
)
def _add_leaves(
    columns: Floats,
    features: Ints,
    cuts: Floats,
    children: Ints,
    values: Floats,
    total: Floats,
    rows: Ints,
    pending: Ints,
) -> None:
    """The rows are parted at each node, as they were when the tree grew."""
    pending[0, 0], pending[0, 1], pending[0, 2], waiting = 0, 0, len(rows), 1
    while waiting:
        waiting -= 1
        at, start, end = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        if features[at] == LEAF:
            for output in range(total.shape[1]):
                value = values[children[at], output]
                for row in rows[start:end]:
                    total[row, output] += value
            continue
        middle = start + _partition(rows[start:end], columns[features[at]], cuts[at])
        for child, begin, stop in ((children[at] + 1, middle, end), (children[at] + 0, start, middle)):
            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = child, begin, stop
            waiting += stop > begin
