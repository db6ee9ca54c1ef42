"""The attacks on one cell, put on one scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pettk.base import Bools, Draws, Estimate, Floats, Guesses, Ints
from pettk.protocol.rounds import Rounds
from pettk.risk.crossfit import Decided, best_of, make_folds, merits
from pettk.risk.records import Curve, Risk

LOW_FPR = 0.01


@dataclass(frozen=True, eq=False)
class Scale:
    """The rounds of a cell with the folds and resamples that all its figures share."""

    rounds: Rounds
    labels: Ints

    @cached_property
    def folds(self) -> Ints:
        return make_folds(self.rounds)

    @cached_property
    def weights(self) -> Floats:
        # Column-major, since every figure picks rows of the table out of it.
        weights = np.asfortranarray(self.rounds.weights())
        weights.flags.writeable = False
        return weights

    def guesses(self, scores: Floats | Sequence[Floats], decisions: Floats) -> list[tuple[Guesses, Ints]]:
        """For each round, the guesses on the rows that were scored, and which rows those are."""
        found: list[tuple[Guesses, Ints]] = []
        for members, values, decided in zip(self.rounds.members, scores, decisions, strict=True):
            rows, whole = np.flatnonzero(~np.isnan(decided)), Guesses(members, values, decided, self.labels)
            found.append((whole if len(rows) == len(members) else whole.take(rows), rows))
        return found

    def draws(self, guesses: Sequence[tuple[Guesses, Ints]], figure: Callable[[Guesses, Floats], Floats]) -> Draws:
        """A figure in every round and resample."""
        whole = self.weights.shape[1]
        measured = [figure(part, self.weights if len(at) == whole else self.weights.T[at].T) for part, at in guesses]
        return Draws.collect(measured, self.rounds.pairs, int(self.rounds.clusters.max()) + 1)

    def advantage(self, decisions: Floats, *, resampled: bool = True) -> Draws:
        """TPR - FPR of rounds x rows of decisions."""
        weights = self.weights if resampled else self.weights[:1]
        sides = np.stack([self.rounds.members, ~self.rounds.members]) & ~np.isnan(decisions)
        parts = np.empty((2, *sides.shape), dtype=weights.dtype)
        parts[1] = sides
        np.multiply(parts[1], np.where(np.isnan(decisions), 0, decisions).astype(weights.dtype), out=parts[0])
        hits, rows = (parts.reshape(-1, parts.shape[-1]) @ weights.T).reshape(*parts.shape[:-1], -1)
        with np.errstate(invalid="ignore"):
            tpr, fpr = hits.astype(np.float64) / rows
        return Draws.collect(tpr - fpr, self.rounds.pairs, int(self.rounds.clusters.max()) + 1)

    def highest_advantage(self, attacks: Mapping[str, Decided]) -> tuple[Risk, Draws] | None:
        """The advantage of the best attack.

        The value and the lower end come from choices made on other rows, so they are not inflated. Such choices can
        miss the best attack and threshold, so the upper end is the highest that any attack reaches with hindsight.
        """
        own = {name: self.advantage(attack.decisions, resampled=False).value for name, attack in attacks.items()}
        found = [attacks[name] for name, value in own.items() if np.isfinite(value)]
        if not found:
            return None
        draws = self.advantage(best_of([one.decisions for one in found], [one.merit for one in found], self.folds))
        if (estimate := draws.estimate((-1, 1))) is None:
            return None
        uppers = [self.advantage(one.hindsight).estimate((-1, 1)) for one in found]
        # Where no decision varies, resampling shows no doubt; but 3 in n of the population may lie outside any n rows.
        scored = np.logical_or.reduce([~np.isnan(one.decisions) for one in found])
        sides = (self.rounds.members, ~self.rounds.members)
        doubt = 3 / min(self.rounds.draws_among((scored & side).any(axis=0)) for side in sides)
        high = max(max(estimate.value, 0) + doubt, *(upper.high for upper in (estimate, *uppers) if upper))
        name = max((name for name in own if np.isfinite(own[name])), key=own.__getitem__)
        # By luck the folds' choices can beat every single attack. The lower end then comes down with the value.
        value = min(estimate.value, own[name])
        return _risk(value, value - max(estimate.value - estimate.low, doubt), high, name), draws

    def highest_tpr(
        self, attacks: Mapping[str, Decided], guesses: Mapping[str, Sequence[tuple[Guesses, Ints]]]
    ) -> Risk | None:
        """The TPR at 1% FPR of the attack that is best there, chosen as in `highest_advantage`."""
        draws: dict[str, Draws] = {}
        estimates: dict[str, Estimate] = {}
        flagged = []
        for name, attack in attacks.items():
            draws[name] = self.draws(guesses[name], lambda part, weights: part.tpr_at(LOW_FPR, weights))
            if (estimate := draws[name].estimate((0, 1))) is not None:
                estimates[name] = estimate
                flagged.append(self._top(attack.places, draws[name].rounds))
        if not estimates:
            return None
        mixed = best_of(flagged, [merits(part, self.rounds.members, self.folds) for part in flagged], self.folds)
        name = max(estimates, key=lambda name: estimates[name].value)
        value = min(float(np.nanmean(mixed[self.rounds.members])), estimates[name].value)
        low = (draws[name].estimate((0, 1), level=1 - 0.05 / len(estimates)) or estimates[name]).low
        return _risk(value, low, max(estimate.high for estimate in estimates.values()), name)

    def _top(self, places: Floats, shares: Floats) -> Floats:
        """Decisions that flag this share of each round's members, from the highest score down, and no other row."""
        flagged = np.where(np.isnan(places), np.nan, 0.0)
        for row, place, members, share in zip(flagged, places, self.rounds.members, shares, strict=True):
            inside = np.flatnonzero(members & ~np.isnan(place))
            counts = np.bincount(tie := _from_top(place[inside], len(place)))
            row[inside] = np.clip((share * len(inside) - (np.cumsum(counts) - counts)[tie]) / counts[tie], 0, 1)
        return flagged

    def most_exposed(self, attacks: Mapping[str, Decided], best: str, count: int) -> tuple[int, ...]:
        """The rows that `best` scores highest as members, against how it scores them held out. The rest break ties."""

        def mean(attack: Decided, side: Bools, otherwise: float) -> Floats:
            side = side & ~np.isnan(attack.places)
            total = np.where(side, attack.places, 0).sum(axis=0)
            return np.where(side.any(axis=0), total / np.maximum(side.sum(axis=0), 1), otherwise)

        members = self.rounds.members
        lifts = {name: mean(attack, members, 0.0) - mean(attack, ~members, 0.5) for name, attack in attacks.items()}
        order = np.lexsort((-np.sum(list(lifts.values()), axis=0), -lifts[best]))
        return tuple(int(row) for row in order[:count] if lifts[best][row] > 1e-9)

    def curve(self, places: Floats) -> Curve:
        """The mean ROC curve, from the lowest false-positive rate that the held-out rows can show."""
        sides = [
            [_sorted(_from_top(place[side & ~np.isnan(place)], len(place))) for side in (members, ~members)]
            for place, members in zip(places, self.rounds.members, strict=True)
        ]
        fpr = np.geomspace(1 / (min(len(outside) for _, outside in sides) + 1), 1, 30)
        curves = []
        for inside, outside in sides:
            # As in `Guesses.tpr_at`: the j-th highest held-out row stands at j / (n + 1), and ties are shared out.
            near = (fpr * (len(outside) + 1)).astype(np.int64)
            place = np.unique(np.clip([near, near + 1], 1, len(outside)))
            first, last = (outside.searchsorted(outside[place - 1], side) for side in ("left", "right"))
            above, through = (inside.searchsorted(outside[place - 1], side) for side in ("left", "right"))
            tpr = (above + (through - above) * (place - first) / (last - first + 1)) / len(inside)
            curves.append(np.interp(fpr, np.append(place / (len(outside) + 1), 1), np.append(tpr, 1)))
        return Curve(*(tuple(float(f"{rate:.4g}") for rate in rates) for rates in (fpr, np.mean(curves, axis=0))))


def _from_top(places: Floats, rows: int) -> Ints:
    """Whole numbers that fall as the ranks of at most this many rows rise, so that they can be counted, not sorted."""
    return ((1 - places) * 2 * rows).astype(np.int64)


def _sorted(numbers: Ints) -> Ints:
    return np.repeat(np.arange(len(counts := np.bincount(numbers))), counts)


def _risk(value: float, low: float, high: float, attack: str) -> Risk:
    value = min(max(value, 0.0), 1.0)
    return Risk(value, min(max(low, 0.0), value), min(max(high, value), 1.0), attack)
