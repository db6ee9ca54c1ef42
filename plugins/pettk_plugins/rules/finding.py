"""The rules that a table's rows obey. No threshold in one is a real row's value: all are round numbers."""

import math
from collections.abc import Hashable, Iterator

import numpy as np

from pettk.api import Bools, Column, Table
from pettk_plugins.rules.cells import NamedColumns, codes_of, last_digit
from pettk_plugins.rules.expressions import Expression, Term
from pettk_plugins.rules.formulas import add_formulas
from pettk_plugins.rules.kinds import (
    Condition,
    Fixed,
    Formula,
    Hours,
    Implication,
    Months,
    Near,
    Off,
    Order,
    Ranges,
    RowRule,
    Steps,
    Weekdays,
    weekday,
)
from pettk_plugins.rules.pruning import independent, not_implied
from pettk_plugins.rules.support import STRAYS, SUPPORT, Support, can_make, doubted

_GLANCE = 300
_NEAREST = 4
_MOST_CONDITIONS = 1000
_MOST_PRODUCTS = 1e10
"""Rows times pairs of conditions. A wide table's conditions are compared on fewer rows."""
_MOST_IMPLICATIONS = 300
_SHARES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_FEW_VALUES = 12
"""A number with no more values may be a code for a category."""
_OVERLAP = 0.3
"""The share of other groups' rows that a group's range may hold on average, if the group is to decide the range."""
_MOST_KNOWN = 32
_known: dict[Hashable, list[RowRule]] = {}


def rules_of(table: Table, *, find: bool = True, doubt: float = 0.0) -> list[RowRule]:
    """The rules that the schema declares and, with `find`, those that the rows obey. Finding them is not DP."""
    off = [rule for rule in table.rules if isinstance(rule, Off)]
    declared = [rule for rule in table.rules if not isinstance(rule, Off)]
    if not find or len(table) < SUPPORT / 2 or any(switch.what == "all" for switch in off):
        return declared
    # Every synthesizer and every cell of a round asks about the same rows.
    cells = (hash(array.tobytes()) for array in (table.values, table.labels, table.persons))
    key = repr(table.columns), table.classes, table.target, table.rules, *cells
    if (found := _known.get(key)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[key] = _Finder(table, declared, off).run()
    # Rules in doubt were found with no regard to each other, and a column is made only once.
    rules, made = list(declared), {rule.dependent: rule.names[:-1] for rule in declared if rule.dependent}
    for rule in sorted(found[len(declared) :], key=lambda rule: rule.doubt):
        if rule.doubt <= doubt and (not rule.dependent or can_make(rule.dependent, rule.names[:-1], made)):
            rules.append(rule)
            made |= {rule.dependent: rule.names[:-1]} if rule.dependent else {}
    return rules


class _Finder(Support):
    def run(self) -> list[RowRule]:
        add_formulas(self)
        for search in (self.maps, self.ranges, self.grids, self.calendars):
            for rule in search():
                self.add(rule)
        given = [rule for rule in self.rules if self.data.columns.keys() >= {*rule.names}]
        chance = independent(self.data, given)
        limits = [
            rule
            for rule in (*self.limits(chance), *self.orders(), *self.implications(chance))
            if rule and self.wanted(rule)
        ]
        return [*self.rules, *not_implied(limits, given, chance, self.weight)]

    def numbers(self) -> list[str]:
        """The numeric columns that are more than flags."""
        return [name for name, column in self.data.columns.items() if column.numeric and len(self.distinct[name]) > 2]

    def maps(self) -> Iterator[Fixed | None]:
        data, distinct, names = self.data, self.distinct, list(self.data.columns)
        cells = np.array(list(data.take(slice(1000)).values.values()))
        children = [name for name, column in data.columns.items() if not column.numeric and name != self.target]
        for child in sorted(children, key=lambda name: -len(distinct[name])):
            # Rows of one category, side by side, all but never differ in a column that it fixes.
            order = np.argsort(own := cells[names.index(child)])
            same = np.flatnonzero(np.diff(own[order]) == 0)
            differ = (np.abs(cells[:, order[same]] - cells[:, order[same + 1]]) > 0).sum(axis=1)
            categories = data.columns[child].categories
            for name in (names[j] for j in np.flatnonzero(differ <= 0.1 * len(same))):
                if name in (child, self.target) or not 1 < len(distinct[name]) <= len(distinct[child]):
                    continue
                if name in self.sources:
                    continue
                both = (data.values[child] >= 0) & ~np.isnan(data.values[name])
                size, parent = len(distinct[name]), data.columns[name]
                codes = codes_of(data.values[child][both]) * size + distinct[name].searchsorted(data.values[name][both])
                counts = np.bincount(codes, minlength=len(categories) * size).reshape(-1, size)
                broken, by_chance = counts.sum() - counts.max(axis=1).sum(), counts.sum() - counts.sum(axis=0).max()
                if (doubt := self.doubt(broken, by_chance)) < 1:
                    usual = distinct[name][counts.argmax(axis=1)].tolist()
                    pairs = [
                        (category, value if parent.numeric else parent.categories[int(value)])
                        for category, value, count in zip(categories, usual, counts.max(axis=1), strict=True)
                        if count * self.weight >= 3
                    ]
                    if rule := self.tested(Fixed(child=child, parent=name, pairs=tuple(pairs))):
                        yield doubted(rule, max(doubt, rule.doubt))

    def ranges(self) -> Iterator[Ranges | None]:
        """For each number, the column whose groups overlap least in it, if they overlap little."""
        data = self.data.take(slice(3000))
        names = [name for name in self.numbers() if len(self.distinct[name]) > _FEW_VALUES and name not in self.sources]
        names = [name for name in names if not data.columns[name].date_format]
        if not names:
            return
        cells = np.array([data.values[name] for name in names])
        ordered, present = np.sort(cells, axis=1), ~np.isnan(cells)
        ranks = np.array([row.searchsorted(own) for row, own in zip(ordered, cells, strict=True)], dtype=np.float32)
        ranks = (ranks - ranks.sum(axis=1, where=present)[:, None] / (present.sum(axis=1)[:, None] + 1e-9)) * present
        options: dict[str, list[tuple[float, str]]] = {}
        for by, column in data.columns.items():
            if not 1 < len(self.distinct[by]) <= (_FEW_VALUES if column.numeric else 300):
                continue
            groups = data.values[by][:, None] == self.distinct[by]
            # The share of the ranks' variance that lies between the groups picks the few numbers to look at.
            between = (np.square(ranks @ groups) / (groups.sum(axis=0) + 1e-9)).sum(axis=1)
            for j in np.flatnonzero(between > 0.08 * np.square(ranks).sum(axis=1)):
                options.setdefault(names[j], []).append((-between[j], by))
        for name, found in options.items():
            overlap, by = min((self._overlap(name, by), by) for _, by in sorted(found)[:3])
            yield doubted(Ranges(name=name, by=by), 4 * (overlap / _OVERLAP - 1))

    def _overlap(self, name: str, by: str) -> float:
        """The share of the other rows that lie in a group's range, on average; or ten times that of a group apart.

        A small group's range counts as holding all.
        """
        cells, keys = self.data.values[name], self.data.values[by]
        both = ~np.isnan(cells + keys)
        order = np.lexsort((cells[both], keys[both]))
        cells, everyone = cells[both][order], np.sort(cells[both])
        _, starts, sizes = np.unique(keys[both][order], return_index=True, return_counts=True)
        trim = (sizes * STRAYS).astype(np.int64) + (sizes > 2)
        low, high = cells[starts + trim], cells[starts + sizes - 1 - trim]
        own = np.add.reduceat((low.repeat(sizes) <= cells) & (cells <= high.repeat(sizes)), starts, dtype=np.int64)
        shares = (everyone.searchsorted(high, "right") - everyone.searchsorted(low) - own) / np.maximum(
            len(cells) - sizes, 1
        )
        trust = (sizes * self.weight / SUPPORT * 2 - 1).clip(0, 1)
        if np.count_nonzero(trust) < 2:
            return 1.0
        apart = np.where(low < high, 10 * shares + 1 - trust, 1).min()
        return min(1 - float(sizes @ (trust * (1 - shares))) / len(cells), float(apart))

    def grids(self) -> Iterator[Steps | None]:
        """The step is one of the commonest between neighbouring values, or what those have in common."""
        for name in self.numbers():
            column, distinct = self.data.columns[name], self.distinct[name]
            unit = last_digit(column)
            exact = any(isinstance(rule, Formula | Fixed) and rule.dependent == name for rule in self.rules)
            if not unit or column.date_format or exact or np.abs(distinct).max() > 1e14 * unit:
                continue
            cells = self.data.values[name]
            whole, counts = np.unique((cells[~np.isnan(cells)] / unit).round().astype(np.int64), return_counts=True)
            gaps, times = np.unique(np.diff(whole), return_counts=True)
            shared = np.gcd.accumulate(gaps[np.argsort(-times, kind="stable")[:8]])
            # The commonest value, which may be most of the rows, is no sign of a grid.
            others = counts.sum() - counts.max()
            options = []
            for step in np.unique(shared[shared > 1])[::-1].tolist():
                rests, places = np.unique(whole % step, return_inverse=True)
                on = places == np.bincount(places, counts).argmax()
                doubt = self.doubt(counts[~on].sum(), others * (1 - 1 / step))
                start, size = (round(float(one) * unit, 12) for one in (rests[places[on][0]], step))
                options.append((max(doubt, (_FEW_VALUES - on.sum()) / 6), Steps(name=name, step=size, start=start)))
            # A coarser grid in doubt does not stand in for a finer one that is sure.
            least = 1.0
            for doubt, rule in options:
                if doubt < least:
                    yield doubted(rule, least := doubt)

    def limits(self, chance: NamedColumns) -> Iterator[Order | None]:
        """What a formula's column stays within, though its sources could pass it: round numbers, or its parts."""
        for rule in self.rules:
            if not isinstance(rule, Formula | Near) or rule.name not in self.numbers() or rule.doubt:
                continue
            cells, made = self.data.values[rule.name], chance.values[rule.name]
            if isinstance(rule, Formula) and rule.expression == Term("+", rule.names[:-1]):
                yield self.tested(Order(later=rule.name, earlier=Term("sum", rule.names[:-1])))
            column, (low, high) = self.data.columns[rule.name], np.nanquantile(cells, [0.05, 0.95])
            if low == high or column.date_format:
                continue
            step = max(10.0 ** math.floor(math.log10((high - low) / 4)), last_digit(column))
            for sign, start in ((-1, low), (1, high)):
                cuts, least = (np.floor(sign * start / step) + np.arange(40)) * sign * step, 1.0
                for cut in (cuts.round(12) + 0.0).tolist():
                    share = np.mean(sign * made > sign * cut)
                    # Even a few negative amounts are noticed.
                    by_chance = max(share * len(cells), SUPPORT / self.weight * (cut == 0 and share > 0.005))
                    if (doubt := self.doubt(np.sum(sign * cells > sign * cut), by_chance)) < least:
                        sides: tuple[Expression, ...] = (rule.name, cut)[::-sign]
                        yield doubted(Order(later=sides[0], earlier=sides[1]), least := doubt)

    def orders(self) -> Iterator[Order | None]:
        names, data = self.numbers(), self.data
        cells = np.array([data.values[name][:_GLANCE] for name in names])
        if not names:
            return
        strays = max(2 * STRAYS, SUPPORT / cells.shape[1])
        never = np.array([(own < cells).mean(axis=1) <= strays for own in cells])
        never &= np.array([(np.roll(own, 1) < cells).any(axis=1) for own in cells])
        for j, name in enumerate(names):
            lower = [i for i in np.flatnonzero(never[j]).tolist() if i != j]
            # In a long chain, each column is compared only with its nearest few.
            follows = never[np.ix_(lower, lower)] & ~never[np.ix_(lower, lower)].T
            for other in (names[i] for i, above in zip(lower, follows.sum(axis=0), strict=True) if above < _NEAREST):
                later, earlier, dates = data.values[name], data.values[other], bool(data.columns[name].date_format)
                if dates != bool(data.columns[other].date_format):
                    continue
                strict = dates and np.sum(later == earlier) <= STRAYS * np.sum(later > earlier) / 20
                if rule := self.tested(Order(later=name, earlier=other, strict=bool(strict))):
                    # Where only a far tail of one column reaches the other, the two are not on one scale.
                    shared = 1.0 if dates else min(self._within(name, other), self._within(other, name))
                    yield doubted(rule, max(rule.doubt, (0.06 - shared) / 0.02))

    def _within(self, name: str, other: str) -> float:
        """The share of one column's cells, or if it is less of its distinct values, within the other's range."""
        cells, others = (
            np.sort(own[~np.isnan(own)][:1000]) for own in map(self.data.values.__getitem__, (name, other))
        )
        low, high = others[len(others) // 100], others[-1 - len(others) // 100]
        return min(float(np.mean((low <= some) & (some <= high))) for some in (cells, self.distinct[name]))

    def calendars(self) -> Iterator[RowRule | None]:
        for name, column in self.data.columns.items():
            form, cells = column.date_format or "", self.distinct[name]
            if "%d" in form:
                for rule in (Months(name=name), Months(name=name, start=-1.0)):
                    broken = rule.broken(self.data).sum()
                    known = np.count_nonzero(~np.isnan(self.data.values[name]))
                    yield doubted(rule, max(self.doubt(broken, known), (_FEW_VALUES - len(cells)) / 6))
                counts = np.bincount(weekday(cells).astype(np.int64), minlength=7)
                unused = counts <= len(cells) / 7 / 5
                days = Weekdays(name=name, days=tuple(np.flatnonzero(~unused).tolist()))
                yield doubted(days, self.doubt(counts[unused].sum(), unused.mean() * len(cells)))
            if "%M" in form and len(np.unique((cells % 1).round(6))) > 2:
                data, least = NamedColumns(self.data.columns, {name: cells}), 1.0
                for hours in range(1, 22):
                    windows = [Hours(name=name, start=start, end=(start + hours) % 24) for start in range(24)]
                    outside = [window.broken(data).sum() for window in windows]
                    by_chance = len(cells) * (1 - hours / 24)
                    if (doubt := self.doubt(min(outside) + 0.75 * STRAYS * by_chance, by_chance)) < least:
                        yield doubted(windows[int(np.argmin(outside))], least := doubt)
                    if not least:
                        break

    def implications(self, chance: NamedColumns) -> list[Implication]:
        """Pairs of conditions that do not occur together, from one product of their indicators."""
        columns = [column for column in self.data.columns.values() if column.name != self.target]
        plain = [one for column in columns for one in self._categories(column)][:_MOST_CONDITIONS]
        if not plain:
            return []
        ranges = [one for column in columns if column.numeric for one in self._ranges(column)]
        conditions = [*plain, *(one.opposite for one in plain if one.values), *ranges]
        data = self.data.take(slice(max(int(_MOST_PRODUCTS / len(plain) / len(conditions)), 1000)))
        holds = np.array([one.holds(data) for one in conditions], dtype=np.float32)
        sizes, together = holds.sum(axis=1), holds[: len(plain)] @ holds.T
        firsts, seconds = np.nonzero(6 * together * len(data) < np.outer(sizes[: len(plain)], sizes))
        by_chance = sizes[firsts] * sizes[seconds] / len(data)
        doubts = self.doubt(together[firsts, seconds], by_chance)
        rules: list[Implication] = []
        covered: dict[frozenset[str], list[dict[str, Bools]]] = {}
        possible: dict[int, Bools] = {}
        related = [{rule.name, name} for rule in self.rules if isinstance(rule, Formula) for name in rule.names]
        for k in np.lexsort((-by_chance, doubts))[: np.count_nonzero(doubts < 1)].tolist():
            pair = int(firsts[k]), int(seconds[k])
            first, second = (conditions[i] for i in pair)
            # A total goes with its own parts, so their corners are empty by no further law.
            if first.name == second.name or (first.values and second.values and {first.name, second.name} in related):
                continue
            possible |= {i: conditions[i].holds(chance) for i in pair if i not in possible}
            rows = {first.name: possible[pair[0]], second.name: possible[pair[1]]}
            alike = covered.setdefault(frozenset(rows), [])
            if np.count_nonzero(rows[first.name] & rows[second.name]) < SUPPORT / 4:
                continue
            if not any(all(not (rows[name] & ~earlier[name]).any() for name in rows) for earlier in alike):
                alike.append(rows)
                rules.append(Implication(when=first, then=second.opposite, doubt=float(doubts[k])))
            if len(rules) == _MOST_IMPLICATIONS:
                break
        return rules

    def _categories(self, column: Column) -> Iterator[Condition]:
        """The values that enough people hold. Missing is one, and so is a number that many rows share, such as 0."""
        cells = self.data.values[column.name]
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        fewest = max(SUPPORT / 2 / self.weight, 0.2 * len(cells) * column.numeric)
        for value in values[(counts >= fewest) & (counts < len(cells))].tolist():
            if not column.date_format:
                yield Condition(column.name, "in", (value if column.numeric else column.categories[int(value)],))
        if SUPPORT / 2 <= np.isnan(cells).sum() < len(cells):
            yield from (Condition(column.name, "in"), Condition(column.name, "not in"))

    def _ranges(self, column: Column) -> Iterator[Condition]:
        cells = self.data.values[column.name]
        cells = cells[~np.isnan(cells)]
        quantiles = np.quantile(np.sort(cells), _SHARES) if len(cells) else np.zeros(len(_SHARES))
        low, high = quantiles[_SHARES.index(0.1)], quantiles[_SHARES.index(0.9)]
        if low < high and not (column.date_format or "").startswith(("%H", "%I")):
            step = max(10.0 ** math.floor(math.log10((high - low) / 4)), 1 if column.integer else 0)
            for cut in np.unique(np.round(np.round(quantiles / step) * step, 12)).tolist():
                cut = math.floor(cut) if column.date_format else cut
                shown = str(np.datetime64(cut, "D")) if column.date_format else None
                yield from (Condition(column.name, sign, (cut,), shown) for sign in ("<", ">"))
