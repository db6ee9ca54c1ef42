"""Finding the columns that are functions of others.

One sparse regression finds sums, and on logarithms products. Its coefficients are rounded to the simplest that fit.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pettk.api import Floats
from pettk_plugins.rules.cells import countable, last_digit
from pettk_plugins.rules.expressions import Expression, Term, joined, value_of
from pettk_plugins.rules.kinds import Formula, Near
from pettk_plugins.rules.regression import Dependence, dependences
from pettk_plugins.rules.support import STRAYS, SUPPORT, Support, doubted

_ROWS = 2000
_GLANCE = 300
"""The rows on which a candidate is first tried."""
_NEAR = {False: 0.3, True: 0.1}
"""What a formula that holds nearly may leave of its column's spread, by whether it has just one source."""
_FINE = 20
"""A column with more values than this is a measurement, and no short scale."""
_EXTREMES: dict[bool, dict[int, tuple[str, ...]]] = {
    True: {1: ("or",), -1: ("and",)},
    False: {1: ("max", "greatest"), -1: ("min", "least")},
}


def add_formulas(found: Support) -> None:
    """Those that hold, and then those that hold nearly."""
    search = _Search(found)
    # These go first, since a sum can mimic them: an age is about a rounded difference, and "or" a sum less "and".
    search.extremes(flags=True)
    search.ages()
    for logarithms in (False, True):
        search.regress(logarithms=logarithms)
    search.regress(logarithms=False, skipping=True)
    search.extremes(flags=False)
    for _, near in sorted(search.near, key=lambda pair: pair[0]):
        if found.wanted(near):
            found.add(search.completed(near) or near)


@dataclass(frozen=True)
class _Form:
    """Sums or products: how a column enters the regression, and how its result is written."""

    logarithms: bool
    skipping: bool
    """Whether a missing cell counts as 0."""

    def cells(self, numbers: Floats) -> Floats:
        if self.logarithms:
            return np.log(np.abs(np.where(numbers == 0, np.nan, numbers)))
        return np.nan_to_num(numbers) if self.skipping else numbers

    def roundings(self, weights: Floats, *, fine: bool) -> Iterator[tuple[Floats, float]]:
        """Simple numbers near the weights, with a divisor for all."""
        if self.logarithms:
            yield (2 * weights).round() / 2, 1
            return
        yield weights.round(), 1
        if 1.5 < (divisor := round(1 / np.abs(weights).min())) < 1000 and np.abs(weights).max() < 0.7 and fine:
            yield (weights * divisor).round(), divisor
        for digits in (2, 3, 4, 6) * fine:
            yield np.array([float(f"{weight:.{digits}g}") for weight in weights]), 1
            if digits == 2:
                yield np.where(np.abs(weights) > 0.7, weights.round(), 1 / (1 / weights.clip(-1, 1)).round()), 1

    def constants(self, cells: Floats, values: Floats) -> list[float]:
        """Simple numbers near what the terms leave."""
        left = cells / np.where(values == 0, np.nan, values) if self.logarithms else cells - values
        if np.isnan(left).all() or ((middle := float(np.nanmedian(left))) == 0 and self.logarithms):
            return []
        rounded = [float(f"{middle:.{digits}g}") for digits in (1, 2, 3, 4, 6, 9)]
        return list(dict.fromkeys([*([1.0] if self.logarithms else [0.0, float(round(middle))]), *rounded]))

    def expression(
        self, names: Sequence[str], weights: Floats, divisor: float = 1, constant: float | None = None
    ) -> Expression:
        operator, inverse, neutral = ("*", "/", 1.0) if self.logarithms else ("+", "-", 0.0)
        terms: list[tuple[bool, Expression]] = []
        for name, weight in zip(names, weights.tolist(), strict=True):
            scaled = Term("^", (name, abs(weight))) if self.logarithms else Term("*", (abs(weight), name))
            if not self.logarithms and weight != round(weight, 4) and abs(1 / weight - round(1 / weight)) < 1e-9:
                scaled = Term("*", (name, Term("/", (float(round(1 / abs(weight))),))))
            terms += [(weight < 0, name if abs(weight) == 1 else scaled)] * bool(weight)
        parts = [Term(inverse, (term,)) if below else term for below, term in sorted(terms, key=lambda one: one[0])]
        parts = [Term("sum", tuple(parts))] if self.skipping else parts
        if divisor != 1:
            parts = [Term("*", (joined("+", parts), Term("/", (float(divisor),))))]
        if constant is not None and constant != neutral:
            first = constant > 0 and (self.logarithms or (weights <= 0).all())
            number = constant if constant > 0 or self.logarithms else Term("-", (-constant,))
            if self.logarithms and constant < 0:
                return Term("-", (joined("*", [-constant, *parts]),))
            parts = [number, *parts] if first else [*parts, number]
        return joined(operator, parts)


class _Search:
    def __init__(self, found: Support) -> None:
        self.found, self.columns = found, found.data.columns
        self.data, self.glance = found.data.take(slice(_ROWS)), found.data.take(slice(_GLANCE))
        self.names = [
            name for name, column in self.columns.items() if countable(column) and len(found.distinct[name]) > 1
        ]
        self.near: list[tuple[float, Near]] = []

    def holding(self, name: str, expression: Expression) -> Formula | None:
        rule = Formula(name=name, expression=expression)
        if len(rule.names) < 2 or rule.broken(self.glance).mean() > 0.1:
            return None
        return self.found.tested(rule)

    def regress(self, *, logarithms: bool, skipping: bool = False) -> None:
        form, names = _Form(logarithms, skipping), self.names
        if logarithms:
            names = [
                name for name in names if not self.columns[name].date_format and len(self.found.distinct[name]) > 2
            ]
            # A multiple of one column would stand in for it.
            names = [name for name in names if len(self.found.sources.get(name, ())) != 1]
        else:
            names = [name for name in names if name not in self.found.sources]
        if len(names) < 2 or (skipping and not any(np.isnan(self.data.values[name]).any() for name in names)):
            return
        cells = np.column_stack([form.cells(self.data.numbers(name)) for name in names])

        def explained(dependence: Dependence) -> int | None:
            rule = self.exact(form, [names[j] for j in dependence.columns], dependence)
            if rule is None:
                self.note_near(form, [names[j] for j in dependence.columns], dependence)
                return None
            self.found.add(rule)
            return names.index(rule.name)

        dependences(cells, explained)

    def exact(self, form: _Form, names: list[str], dependence: Dependence) -> Formula | None:
        """Solved for the column that was worked out and rounded, or else one that stands alone or varies most."""
        weights = dependence.weights
        steps = np.array([last_digit(self.columns[name]) for name in names])
        if form.logarithms:
            steps = steps / np.exp(dependence.centres)
        if dependence.error > np.abs(weights) @ steps / 2 + 1e-5 * dependence.spread:
            return None
        position, options = {name: j for j, name in enumerate(self.columns)}, []
        # A term that is no larger than the errors only fits their rounding.
        sizes = np.abs(weights) * dependence.spreads
        order = sorted(np.flatnonzero(sizes > 3 * dependence.error).tolist(), key=lambda k: position[names[k]])
        alone = {k: np.count_nonzero(np.sign(weights[order]) == np.sign(weights[k])) == 1 for k in order}
        largest = sizes > 0.9 * sizes.max()
        for k in sorted(order, key=lambda k: (not alone[k], not largest[k], -position[names[k]]))[
            : 4 * (len(order) > 1)
        ]:
            others = [i for i in order if i != k]
            if rule := self.solved(form, names[k], [names[i] for i in others], -weights[others] / weights[k]):
                step = last_digit(self.columns[rule.name])
                missed = value_of(rule.expression, self.data) - self.data.numbers(rule.name)
                missed = missed[~np.isnan(missed) & ~rule.broken(self.data)] / (step or np.inf)
                rounded = round(float(missed.std()), 1) if len(missed) and np.mean(np.abs(missed) > 0.51) < 0.03 else -1
                options.append(
                    ((not rule.doubt, rounded, -step, alone[k], largest[k], rule.name != self.found.target), rule)
                )
        usable = [option for option in options if self.found.wanted(option[1])]
        best = max(usable or options, key=lambda option: option[0], default=(None, None))[1]
        # Switching off a formula switches off its other solutions too.
        off = [rule for _, rule in options if any(switch.covers(rule) for switch in self.found.off)]
        return off[0] if off else best and self.skipping_gaps(best)

    def solved(self, form: _Form, name: str, sources: list[str], weights: Floats) -> Formula | None:
        fine = len(self.found.distinct[name]) > _FINE / 2
        if form.logarithms and not fine:
            return None
        for rounded, divisor in form.roundings(weights, fine=fine):
            if not rounded.any() or (np.abs(rounded / divisor - weights) > 0.2 * np.abs(weights))[rounded != 0].any():
                continue
            values = value_of(form.expression(sources, rounded, divisor), self.data)
            for constant in form.constants(self.data.numbers(name), values):
                if rule := self.holding(name, form.expression(sources, rounded, divisor, constant)):
                    return rule
        return None

    def skipping_gaps(self, rule: Formula) -> Formula:
        """A total or a mean that is given though a part is missing may pass over that part."""
        lacking = np.isnan(value_of(rule.expression, self.data)) & ~np.isnan(self.data.values[rule.name])
        for function in ("sum", "mean") if lacking.sum() >= SUPPORT / 2 else ():
            other = replace(rule, expression=Term(function, rule.names[:-1]))
            broken = other.broken(self.data)
            if broken[lacking].mean() <= 0.1 and (tested := self.found.tested(other)) and tested.doubt <= rule.doubt:
                return tested
        return rule

    def note_near(self, form: _Form, names: list[str], dependence: Dependence) -> None:
        *sources, name = names
        weights, single = dependence.weights[:-1], len(sources) == 1
        rounded = weights.round()
        plausible = np.abs(rounded - weights).max() <= 0.2 and np.abs(rounded).max() <= (3 if form.logarithms else 1)
        if form.skipping or not plausible or not rounded.any() or len(self.found.distinct[name]) <= _FINE:
            return
        if not self.columns[name].numeric or self.columns[name].date_format:
            return
        order = np.argsort([self.names.index(source) for source in sources])
        expression = form.expression([sources[i] for i in order], rounded[order])
        if form.logarithms and isinstance(expression, str):
            expression = Term("*", (1.0, expression))
        rule, data = Near(name=name, expression=expression), self.found.data
        left, cells = rule.left_over(data), data.values[name]
        usable = ~np.isnan(form.cells(left) + form.cells(cells))
        if usable.sum() < 0.5 * np.count_nonzero(~np.isnan(form.cells(cells))):
            return
        looseness = _spread(form.cells(left[usable])) / max(_spread(form.cells(cells[usable])), 1e-12)
        # A product is 0 wherever a factor is, and only there.
        strays = np.count_nonzero((value_of(expression, data) == 0) & (np.abs(cells) > 0)) * form.logarithms
        doubt = max(4 * (looseness / _NEAR[single] - 1), self.found.doubt(strays, usable.sum() / 2))
        if near := doubted(rule, doubt):
            self.near.append((looseness, near))

    def completed(self, near: Near) -> Formula | None:
        """A product may be exact with one more column: a charge on top, or a rate of discount or of tax."""
        product = near.expression
        factors = product.operands if isinstance(product, Term) and product.operator == "*" else (product,)
        names = [name for name in self.names if name not in near.names]
        if not near.ratio or not names:
            return None
        left, numbers = near.left_over(self.glance) - 1, np.array([self.glance.numbers(name) for name in names])
        difference = self.glance.values[near.name] - value_of(product, self.glance)
        for sign, (rest, divisor) in itertools.product((1, -1), ((difference, 0), (left, 1), (left, 100))):
            misses = np.abs(rest - sign * numbers / (divisor or 1))
            sizes = np.where(np.isnan(misses), np.nan, np.abs(rest))
            closer = np.nansum(np.minimum(misses, sizes), axis=1) < np.nansum(sizes, axis=1) / 4
            for name in (names[k] for k in np.flatnonzero(closer)[:3]):
                term: Expression = Term("*", (name, Term("/", (100.0,)))) if divisor == 100 else name
                term = term if sign > 0 else Term("-", (term,))
                whole = Term("*", (*factors, Term("+", (1.0, term)))) if divisor else Term("+", (product, term))
                if (rule := self.holding(near.name, whole)) and self.found.wanted(rule):
                    return rule
        return None

    def extremes(self, *, flags: bool) -> None:
        """A column that others never pass, and one of them always meets. Of flags, that is "or" and "and"."""
        names = [name for name in self.names if flags == self.is_flag(name)]
        numbers = np.array([self.data.numbers(name) for name in names])
        for sign, functions in _EXTREMES[flags].items():
            signed = sign * numbers
            for j, (name, cells) in enumerate(zip(names, signed, strict=True)):
                below = np.flatnonzero((signed[:, :_GLANCE] > cells[:_GLANCE]).mean(axis=1) <= 2 * STRAYS)
                below = below[below != j]
                if name in self.found.sources or not len(below) or np.isnan(cells).all():
                    continue
                meets, passes = signed[below] == cells, (signed[below] > cells).sum(axis=1)
                # A flag's 0 is met by any source. What many have, and no source meets, may be a limit.
                unmet, sources = ~np.isnan(cells) & ~((cells == min(sign, 0)) & flags), []
                while (gains := (meets & unmet).sum(axis=1) - 5 * passes).max() * self.found.weight >= 3:
                    sources.append(below[gains.argmax()])
                    unmet &= ~meets[gains.argmax()]
                values, counts = np.unique(cells[unmet], return_counts=True)
                held = counts.max(initial=0) * self.found.weight >= SUPPORT
                limit = [float(sign * values[counts.argmax()]) + 0.0] if held and not flags else []
                # One that never passes another source only seems needed, in the rows where that other is missing.
                for k in list(sources):
                    if any(i != k and not (signed[k] > signed[i]).any() for i in sources):
                        sources.remove(k)
                operands = (*(names[i] for i in sorted(sources)), *limit)
                self.add_best(name, [Term(function, operands) for function in functions if len(operands) > 1])

    def is_flag(self, name: str) -> bool:
        return len(self.found.distinct[name]) == 2 and bool(
            np.nanmax(np.abs(self.found.data.numbers(name) - 0.5)) == 0.5
        )

    def add_best(self, name: str, expressions: Sequence[Expression]) -> None:
        """The first of those that are broken least."""
        rules = [rule for one in expressions if name not in self.found.sources and (rule := self.holding(name, one))]
        self.found.add(min(rules, key=lambda rule: rule.broken(self.data).sum(), default=None))

    def ages(self) -> None:
        """Whole years from one date to another, or to the first or the last day of some month."""
        dates = [name for name in self.names if "%Y" in (self.columns[name].date_format or "").replace("%y", "%Y")]
        whole = [name for name in self.names if self.columns[name].integer and name not in dates]
        years = np.array([self.glance.values[name] for name in whole])
        spans: dict[str, list[Expression]] = {}
        for first in dates if whole else ():
            # Half a year after the last birthday, by each column of whole numbers.
            about = self.glance.values[first] + (years + 0.5) * 365.25
            mean = np.nansum(about, axis=1) / np.maximum(np.count_nonzero(~np.isnan(about), axis=1), 1)
            for last in [*(name for name in dates if name != first), None]:
                misses = np.abs(about - (self.glance.values[last] if last else mean[:, None]))
                close, far = (misses <= 230).sum(axis=1), (misses > 230).sum(axis=1)
                for k in np.flatnonzero((close > 10 * far) & (close >= SUPPORT / 2)):
                    spans.setdefault(whole[k], []).extend(_spans(first, last) if last else _until(first, mean[k]))
        for name, tried in spans.items():
            self.add_best(name, tried)


def _spans(first: str, last: str) -> Iterator[Expression]:
    yield Term("years", (first, last))
    for days in (365.25, 365.0):
        yield Term("floor", (Term("*", (Term("+", (last, Term("-", (first,)))), Term("/", (days,)))),))


def _until(first: str, about: float) -> Iterator[Expression]:
    month = np.datetime64(round(about), "D").astype("datetime64[M]")
    for shift, day in itertools.product((0, 1, -1), (0, -1)):
        yield Term("years", (first, float((month + shift).astype("datetime64[D]").astype(np.int64) + day)))


def _spread(cells: Floats) -> float:
    return float(np.ptp(np.quantile(cells, [0.1, 0.9]))) if len(cells) else 0.0
