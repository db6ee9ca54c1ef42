"""A tree that answers one yes-or-no question from binned predictors, and splits only on enough evidence."""

import math

import numpy as np
from scipy.special import gammaln

from pettk.api import Bools, Floats, Ints, compiled
from pettk_plugins.synthesis.person_weights import PersonWeights

_MOST_DEPTH = 32
_EVIDENCE = 2.0
"""The likelihood-ratio statistic that a split needs, beyond a price of twice the logarithm of the choices."""
_TIE = 1e-9
"""Of two splits whose evidence differs by less, the first is taken, so that rounding does not choose."""


class Trees:
    """Classification trees on one set of binned predictors, of which the first is the label.

    The predictors' bins are numbered in one sequence, so that one count serves every split of a node.
    """

    def __init__(
        self, real: Ints, made: Ints, sizes: Ints, ordered: Bools, weighting: PersonWeights, leaf_size: int
    ) -> None:
        starts: Ints = np.append(0, np.cumsum(sizes))
        real, made = (np.add(part, starts[:-1], dtype=np.uint32, casting="unsafe", order="C") for part in (real, made))
        # Among many people, a chance split says less of any one of them.
        strictness = weighting.smoothing**0.5 * np.clip((500 / len(weighting)) ** 0.15, 0.65, 1)
        log_factorials = gammaln(np.arange(sizes.max() + 1) + 1)
        self._given: tuple[object, ...] = (real, made, starts, ordered, weighting.mass, weighting.weights)
        self._given += (log_factorials, leaf_size, strictness)
        self._chances = np.empty(len(made))
        self._room = (
            np.empty((_MOST_DEPTH + 2, 5), dtype=np.int64),
            np.empty((starts[-1], 2)),
            np.empty(starts[-1]),
            np.empty(starts[-1], dtype=np.int64),
            np.empty(starts[-1], dtype=bool),
        )

    def chances(self, answers: Bools, known: Ints, asked: Ints) -> Floats:
        """The chance of a yes for each `asked` made row, from a tree grown on the `known` real rows' answers."""
        _grow(*self._given, answers, known.astype(np.uint32), asked.astype(np.uint32), self._chances, *self._room)
        return self._chances[asked]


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


def _partition(rows: Ints, bins: Ints, predictor: int, goes_left: Bools) -> int:
    """Put the rows that go left first, and count them."""
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[count] = rows[count], row
        count += goes_left[bins[row, predictor]]
    return count


@compiled(
    reads="uint32[:,:] uint32[:,:] int64[:] bool[:] float64[:] float64[:] float64[:] int64 float64 bool[:]",
    writes="uint32[:] uint32[:] float64[:] int64[:,:] float64[:,:] float64[:] int64[:] bool[:]",
    calls=(_fit, _count, _line_up, _partition),
)
def _grow(
    real: Ints,
    made: Ints,
    starts: Ints,
    ordered: Bools,
    mass: Floats,
    weights: Floats,
    log_factorials: Floats,
    leaf_size: int,
    strictness: float,
    answers: Bools,
    known: Ints,
    asked: Ints,
    chances: Floats,
    pending: Ints,
    counts: Floats,
    rates: Floats,
    order: Ints,
    goes_left: Bools,
) -> None:
    """Depth first, with each node a range of `known` and one of `asked`. Counts are people."""
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3], pending[0, 4] = 0, len(known), 0, len(asked), 0
    waiting = 1
    while waiting:
        waiting -= 1
        node = pending[waiting]
        rows, made_rows, depth = known[node[0] : node[1]], asked[node[2] : node[3]], node[4]
        everyone = all_yes = weight = weight_yes = 0.0
        for row in rows:
            everyone, all_yes = everyone + mass[row], all_yes + mass[row] * answers[row]
            weight, weight_yes = weight + weights[row], weight_yes + weights[row] * answers[row]

        best, chosen, end, unsplit = 0.0, -1, 0, _fit(all_yes, everyone)
        if len(made_rows) and depth < _MOST_DEPTH and everyone >= 2 * leaf_size - _TIE and unsplit < 0:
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
                    evidence = 2 * gain - strictness * (_EVIDENCE + price)
                    if evidence > best + _TIE:
                        best, chosen, end = evidence, predictor, at

        if chosen < 0:
            for row in made_rows:
                chances[row] = weight_yes / weight
            continue
        for at in range(starts[chosen], starts[chosen + 1]):
            goes_left[order[at]] = at <= end
        right = pending[waiting + 1]
        right[0], right[1] = node[0] + _partition(rows, real, chosen, goes_left), node[1]
        right[2], right[3] = node[2] + _partition(made_rows, made, chosen, goes_left), node[3]
        node[1], node[3], node[4], right[4] = right[0], right[2], depth + 1, depth + 1
        waiting += 2
