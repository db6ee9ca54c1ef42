"""A tree that answers one yes-or-no question from binned predictors, and splits only on enough evidence."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from pettk.api import Bools, Floats, Ints, compiled
from pettk_plugins.synthesis.person_weights import PersonWeights

_MOST_DEPTH = 32
_LEAST_GAIN = 2.0
"""The likelihood-ratio statistic that a split needs, beyond a price of twice the logarithm of the choices."""
_TIE = 1e-9
"""Of two splits whose evidence differs by less, the first is taken, so that rounding does not choose."""


@dataclass(frozen=True, eq=False)
class Tree:
    """Each array runs over the nodes, from the root."""

    splits: Ints
    """The variable that the node splits on, and its left child, which the right one follows. A leaf has child 0."""
    goes_left: Bools
    """For each bin of that variable."""
    rates: Floats
    """The weighted share of yeses."""

    def chances(self, made: Ints, asked: Ints) -> Floats:
        """The chance of a yes for each `asked` row of `made`, which is variables x rows."""
        return self.rates[self.leaves(made, asked)]

    def leaves(self, made: Ints, asked: Ints) -> Ints:
        if self.splits.shape != (len(self.goes_left) or -1, 2):
            raise ValueError("the tree is damaged")
        leaves = np.empty(len(asked), dtype=np.int64)
        _descend(self.splits, self.goes_left, made, asked, leaves)
        return leaves


class Grower:
    """Grows classification trees on one set of binned predictors, of which the first is the label.

    The predictors' bins are numbered in one sequence, so that one count serves every split of a node.
    """

    def __init__(
        self, real: Ints, predictors: Ints, sizes: Ints, ordered: Bools, weighting: PersonWeights, leaf_size: int
    ) -> None:
        """`real` is rows x variables, and `sizes` and `ordered` describe each variable."""
        starts: Ints = np.append(0, np.cumsum(sizes := sizes[predictors]))
        bins = np.add(real[:, predictors], starts[:-1], dtype=np.uint32, casting="unsafe", order="C")
        # Among many people, a chance split says less of any one of them.
        self.strictness = strictness = weighting.smoothing**0.5 * np.clip((500 / len(weighting)) ** 0.15, 0.65, 1)
        log_factorials = gammaln(np.arange(sizes.max() + 1) + 1)
        rows = bins, predictors, starts, ordered[predictors], weighting.mass, weighting.weights
        self._given = (*rows, log_factorials, leaf_size, strictness)
        nodes = 2 * len(weighting) // leaf_size + 3
        self._room = (
            np.empty((nodes, 2), dtype=np.int64),
            np.zeros((nodes, sizes.max()), dtype=bool),
            np.empty(nodes),
            np.empty((nodes, 3), dtype=np.int64),
            np.empty((starts[-1], 2)),
            np.empty(starts[-1]),
            np.empty(starts[-1], dtype=np.int64),
        )

    def tree(self, answers: Bools, known: Ints, otherwise: float) -> Tree:
        """A tree for the answers of the `known` rows. With no such row, it gives the chance `otherwise`."""
        count = np.zeros(1, dtype=np.int64)
        _grow(*self._given, answers, otherwise, known.astype(np.uint32), count, *self._room)
        splits, goes_left, rates = self._room[:3]
        return Tree(splits[: count[0]].copy(), goes_left[: count[0]].copy(), rates[: count[0]].copy())


@compiled(reads="int64[:,:] bool[:,:] int32[:,:] int64[:]", writes="int64[:]")
def _descend(splits: Ints, goes_left: Bools, made: Ints, asked: Ints, leaves: Ints) -> None:
    for i in range(len(asked)):
        node = 0
        # A tree may come from a file, and compiled code checks no index.
        while node < splits[node, 1] < len(splits) - 1 and 0 <= splits[node, 0] < len(made):
            code = made[splits[node, 0], asked[i]]
            node = splits[node, 1] + (0 if 0 <= code < goes_left.shape[1] and goes_left[node, code] else 1)
        leaves[i] = node


def _fit(yes: float, people: float) -> float:
    """The binomial log-likelihood at its maximum."""
    no = people - yes
    return yes * math.log(yes / people) + no * math.log(no / people) if yes > 0 and no > 0 else 0.0


def _count(bins: Ints, rows: Ints, answers: Bools, mass: Floats, counts: Floats) -> None:
    """For each bin, its people who say no and who say yes."""
    for code in range(len(counts)):
        counts[code, 0] = counts[code, 1] = 0
    for row in rows:
        answer, person = np.uint32(answers[row]), mass[row]
        for predictor in range(bins.shape[1]):
            counts[bins[row, predictor], answer] += person


def _line_up(
    counts: Floats, first: int, last: int, ordered: bool, leaf_size: int, overall: float, rates: Floats, order: Ints
) -> int:
    """Put a predictor's bins in the `order` along which it is cut, and count those of at least `leaf_size` people.

    Categories are lined up by their rate (Breiman et al. 1984), but one of few people is not placed by theirs.
    """
    placed = 0
    for code in range(first, last):
        people = counts[code, 0] + counts[code, 1]
        placed += people >= leaf_size
        rate, at = counts[code, 1] / people if people >= leaf_size else overall, code
        while not ordered and at > first and rates[at - 1] > rate:
            rates[at], order[at] = rates[at - 1], order[at - 1]
            at -= 1
        rates[at], order[at] = rate, code
    return placed


def _partition(rows: Ints, bins: Ints, predictor: int, first: int, goes_left: Bools) -> int:
    """Put the rows that go left first, and count them."""
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[count] = rows[count], row
        count += goes_left[bins[row, predictor] - first]
    return count


@compiled(
    reads="uint32[:,:] int64[:] int64[:] bool[:] float64[:] float64[:] float64[:] int64 float64 bool[:] float64",
    writes="uint32[:] int64[:] int64[:,:] bool[:,:] float64[:] int64[:,:] float64[:,:] float64[:] int64[:]",
    calls=(_fit, _count, _line_up, _partition),
)
def _grow(
    real: Ints,
    variables: Ints,
    starts: Ints,
    ordered: Bools,
    mass: Floats,
    weights: Floats,
    log_factorials: Floats,
    leaf_size: int,
    strictness: float,
    answers: Bools,
    otherwise: float,
    known: Ints,
    size: Ints,
    splits: Ints,
    goes_left: Bools,
    chances: Floats,
    spans: Ints,
    counts: Floats,
    rates: Floats,
    order: Ints,
) -> None:
    """Breadth first. A node's span is its range of `known`, and its depth. Counts are people."""
    spans[0, 0], spans[0, 1], spans[0, 2], size[0] = 0, len(known), 0, 1
    for node in range(len(spans)):
        if node == size[0]:
            return
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        rows = known[start:stop]
        everyone = all_yes = weight = weight_yes = 0.0
        for row in rows:
            everyone, all_yes = everyone + mass[row], all_yes + mass[row] * answers[row]
            weight, weight_yes = weight + weights[row], weight_yes + weights[row] * answers[row]

        best, chosen, end, unsplit = 0.0, -1, 0, _fit(all_yes, everyone)
        if depth < _MOST_DEPTH and everyone >= 2 * leaf_size - _TIE and unsplit < 0:
            _count(real, rows, answers, mass, counts)
            for predictor in range(len(ordered)):
                first, last = starts[predictor], starts[predictor + 1]
                bins = _line_up(counts, first, last, ordered[predictor], leaf_size, all_yes / everyone, rates, order)
                predictors, cuts = math.log(len(ordered)) if predictor else 0.0, math.log(bins - 1) if bins > 1 else 0.0
                left, left_yes, left_bins = 0.0, 0.0, 0
                for at in range(first, last):
                    people, yes = counts[order[at], 0] + counts[order[at], 1], counts[order[at], 1]
                    left, left_yes, left_bins = left + people, left_yes + yes, left_bins + (people >= leaf_size)
                    if people == 0 or left < leaf_size - 1e-6 or everyone - left < leaf_size - 1e-6:
                        continue
                    gain = _fit(left_yes, left) + _fit(all_yes - left_yes, everyone - left) - unsplit
                    subsets = log_factorials[bins] - log_factorials[left_bins] - log_factorials[bins - left_bins]
                    price = 2 * (predictors + (cuts if ordered[predictor] else subsets))
                    merit = 2 * gain - strictness * (_LEAST_GAIN + price)
                    if merit > best + _TIE:
                        best, chosen, end = merit, predictor, at

        splits[node, 0] = splits[node, 1] = 0
        chances[node] = weight_yes / weight if len(rows) else otherwise
        if chosen >= 0:
            for at in range(starts[chosen], starts[chosen + 1]):
                goes_left[node, order[at] - starts[chosen]] = at <= end
            middle, child = start + _partition(rows, real, chosen, starts[chosen], goes_left[node]), size[0]
            spans[child, 0], spans[child, 1], spans[child, 2] = start, middle, depth + 1
            spans[child + 1, 0], spans[child + 1, 1], spans[child + 1, 2] = middle, stop, depth + 1
            splits[node, 0], splits[node, 1], size[0] = variables[chosen], child, child + 2
