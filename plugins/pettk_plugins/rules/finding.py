"""The rules that a table's rows obey with strong support.

A rule is found only where independent columns would break it for many people, and the real ones all but never do. So it
describes many, and a stray typing error does not hide it. No threshold is a real row's value: all are round numbers.
"""

import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pettk.api import Bools, Column, Floats, Table
from pettk_plugins.rules.kinds import (
    Condition,
    Fixed,
    Hours,
    Implication,
    NamedColumns,
    Off,
    Order,
    RowRule,
    Sum,
    Weekdays,
    weekday,
)

_SUPPORT = 20
"""The fewest people who would break a rule by chance."""
_STRAYS = 0.02
"""The share of those that may break it in fact."""
_MOST_ROWS = 10_000
_MOST_COLUMNS = 60
_MOST_CONDITIONS = 600
_MOST_IMPLICATIONS = 200
_SHARES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_MOST_KNOWN = 32
_known: dict[Hashable, list[RowRule]] = {}


def rules_of(table: Table, *, find: bool = True) -> list[RowRule]:
    """The rules that the schema declares and, with `find`, those that the rows obey. Finding them is not DP."""
    off = [rule for rule in table.rules if isinstance(rule, Off)]
    declared = [rule for rule in table.rules if not isinstance(rule, Off)]
    if not find or len(table) < _SUPPORT or any(switch.what == "all" for switch in off):
        return declared
    # Every synthesizer and every cell of a round asks about the same rows.
    cells = (hash(array.tobytes()) for array in (table.values, table.labels, table.persons))
    key = repr(table.columns), table.classes, table.target, table.rules, *cells
    if (found := _known.get(key)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[key] = _Finder(table, declared, off).run()
    return list(found)


class _Finder:
    def __init__(self, table: Table, declared: list[RowRule], off: list[Off]) -> None:
        rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
        self.data = NamedColumns.of(table.take(rows).select(table.names[:_MOST_COLUMNS]))
        self.target, self.rules, self.off = table.target, declared, off
        # One person's rows, and copies of one row, are one piece of evidence.
        cells = np.ascontiguousarray(np.nan_to_num(np.column_stack(list(self.data.values.values())), nan=np.inf) + 0)
        distinct = len(set(cells.view(f"V{cells[0].nbytes}").ravel().tolist()))
        self.weight = min(len(np.unique(table.persons[rows])), max(distinct, len(rows) / 2)) / len(rows)

    def run(self) -> list[RowRule]:
        known = {rule.text for rule in self.rules}
        for search in (self.sums, self.maps, self.orders, self.calendars, self.implications):
            for rule in search():
                if rule.text not in known and not any(switch.covers(rule) for switch in self.off):
                    self.rules.append(rule)
                    known.add(rule.text)
        return self.rules

    def free(self) -> dict[str, Column]:
        """The columns that no rule derives. What holds for a derived one follows from its sources."""
        derived = {rule.derived for rule in self.rules}
        return {name: column for name, column in self.data.columns.items() if name not in derived}

    def strong(self, broken: Any, by_chance: Any) -> Any:
        return (by_chance * self.weight >= _SUPPORT) & (broken <= _STRAYS * by_chance)

    def supported(self, rule: RowRule) -> bool:
        """Against the same rule with its last column moved along by one row, which the shuffle has made random."""
        moved = self.data.values | {rule.names[-1]: np.roll(self.data.values[rule.names[-1]], 1)}
        return bool(
            self.strong(rule.broken(self.data).sum(), rule.broken(NamedColumns(self.data.columns, moved)).sum())
        )

    def sums(self) -> Iterator[Sum]:
        """Each column is regressed on those before it. A sum shows as coefficients of 1 and -1."""
        values = self.data.values
        names = [name for name, column in self.free().items() if column.numeric and np.isnan(values[name]).mean() < 0.5]
        names = [name for name in names if len(np.unique(values[name][:2000])) > 3]
        cells = np.column_stack([np.ones(len(self.data)), *(values[name] for name in names)])
        cells = cells[~np.isnan(cells).any(axis=1)][:1000]
        if len(cells) < len(names) + _SUPPORT:
            return
        cells[:, 1:] -= np.median(cells[:, 1:], axis=0)
        basis = [0]
        for j, name in enumerate(names, 1):
            terms = [
                (int(sign), names[i - 1])
                for i, sign in zip(basis, _whole_fit(cells[:, basis], cells[:, j]), strict=True)
                if i and sign
            ]
            if terms and all(abs(sign) == 1 for sign, _ in terms):
                rest = float(np.nanmedian(values[name] - sum(sign * values[term] for sign, term in terms)))
                # A stay may count both its first and its last day.
                rule = _as_total(Sum(total=name, terms=tuple(terms), constant=round(rest) if abs(rest) < 1.5 else 0))
                if self.supported(rule) and not {*rule.names} - {*self.free()}:
                    yield rule
                    continue
            basis.append(j)

    def maps(self) -> Iterator[Fixed]:
        data = self.data
        distinct = {name: np.unique(cells[~np.isnan(cells)]) for name, cells in data.values.items()}
        children = [name for name, column in data.columns.items() if not column.numeric and name != self.target]
        for child in sorted(children, key=lambda name: -len(distinct[name])):
            categories = data.columns[child].categories
            for name, parent in data.columns.items():
                if name in (child, self.target) or not 1 < len(distinct[name]) <= len(distinct[child]):
                    continue
                if not {name, child} <= self.free().keys():
                    continue
                both = (data.values[child] >= 0) & ~np.isnan(data.values[name])
                codes = data.values[child][both].astype(np.int64) * len(distinct[name])
                codes += np.searchsorted(distinct[name], data.values[name][both])
                counts = np.bincount(codes, minlength=len(categories) * len(distinct[name])).reshape(
                    len(categories), -1
                )
                if self.strong(counts.sum() - counts.max(axis=1).sum(), counts.sum() - counts.sum(axis=0).max()):
                    usual = distinct[name][counts.argmax(axis=1)].tolist()
                    pairs = [
                        (category, value if parent.numeric else parent.categories[int(value)])
                        for category, value, count in zip(categories, usual, counts.max(axis=1), strict=True)
                        if count * self.weight >= 3
                    ]
                    if self.supported(rule := Fixed(child=child, parent=name, pairs=tuple(pairs))):
                        yield rule

    def orders(self) -> Iterator[Order]:
        numeric = [column for column in self.free().values() if column.numeric]
        for first, second in itertools.permutations(numeric, 2):
            later, earlier = self.data.values[first.name], self.data.values[second.name]
            strays = np.count_nonzero(later < earlier) / len(later)
            if bool(first.date_format) == bool(second.date_format) and strays <= _STRAYS:
                rule = Order(later=first.name, earlier=second.name)
                if self.supported(rule):
                    yield replace(rule, strict=bool(first.date_format and not (later == earlier).any()))

    def calendars(self) -> Iterator[RowRule]:
        for name, column in self.data.columns.items():
            form, cells = column.date_format or "", self.data.values[name]
            cells = np.unique(cells[~np.isnan(cells)])
            if "%d" in form:
                counts = np.bincount(weekday(cells).astype(np.int64), minlength=7)
                unused = counts <= _STRAYS * len(cells) / 7
                if self.strong(counts[unused].sum(), unused.mean() * len(cells)):
                    yield Weekdays(name=name, days=tuple(np.flatnonzero(~unused).tolist()))
            if "%M" in form and len(np.unique((cells % 1).round(6))) > 2:
                windows = (
                    Hours(name=name, start=start, end=(start + hours) % 24)
                    for hours in range(1, 22)
                    for start in range(24)
                )
                data = NamedColumns(self.data.columns, {name: cells})
                yield from itertools.islice(
                    (
                        rule
                        for rule in windows
                        if self.strong(4 * rule.broken(data).sum(), len(cells) * (1 - rule.length / 24))
                    ),
                    1,
                )

    def implications(self) -> list[Implication]:
        """Pairs of conditions that do not occur together, from one product of their indicators."""
        free = [column for column in self.free().values() if column.name != self.target]
        ranges = [one for column in free if column.numeric for one in self._ranges(column)]
        plain = [one for column in free for one in self._categories(column)]
        plain, ranges = plain[: _MOST_CONDITIONS // 2], ranges[: _MOST_CONDITIONS // 2]
        if not plain:
            return []
        conditions = [*plain, *(one.opposite for one in plain if one.values), *ranges]
        holds = np.array([one.holds(self.data) for one in conditions], dtype=np.float32)
        sizes = holds.sum(axis=1)
        by_chance = np.outer(sizes[: len(plain)], sizes) / len(self.data)
        never = self.strong(holds[: len(plain)] @ holds.T, by_chance)
        rules: list[Implication] = []
        covered: dict[frozenset[str], list[tuple[Bools, Bools, str]]] = {}
        for i, j in sorted(np.argwhere(never).tolist(), key=lambda pair: -by_chance[pair[0], pair[1]]):
            first, second = conditions[i], conditions[j]
            alike = covered.setdefault(frozenset((first.name, second.name)), [])
            rows = {first.name: holds[i] > 0, second.name: holds[j] > 0}
            if len(rows) < 2 or any(_within(rows, *earlier) for earlier in alike):
                continue
            alike.append((rows[first.name], rows[second.name], first.name))
            rules.append(Implication(when=first, then=second.opposite))
            if len(rules) == _MOST_IMPLICATIONS:
                break
        return rules

    def _categories(self, column: Column) -> Iterator[Condition]:
        """The values that enough people hold. Missing is one, and so is a number that many rows share, such as 0."""
        cells = self.data.values[column.name]
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        fewest = max(_SUPPORT / self.weight, 0.2 * len(cells) * column.numeric)
        for value in values[(counts >= fewest) & (counts < len(cells))].tolist():
            if not column.date_format:
                yield Condition(column.name, "in", (value if column.numeric else column.categories[int(value)],))
        if _SUPPORT <= np.isnan(cells).sum() < len(cells):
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


def _whole_fit(basis: Floats, values: Floats) -> Floats:
    """Least squares, again without the rows that it fits worst, rounded to whole numbers."""
    scale = np.maximum(np.abs(basis).mean(axis=0), 1e-12)
    scaled = basis / scale
    errors = np.abs(basis @ (np.linalg.lstsq(scaled, values, rcond=None)[0] / scale) - values)
    kept = errors <= np.quantile(errors, 0.95)
    return (np.linalg.lstsq(scaled[kept], values[kept], rcond=None)[0] / scale).round()


def _as_total(rule: Sum) -> Sum:
    """With the column that stands alone on its side as the total: b == a + c for c == b - a."""
    added = [name for sign, name in rule.terms if sign > 0]
    if len(added) != 1 or len(rule.terms) == 1:
        return rule
    terms = (*((1, name) for sign, name in rule.terms if sign < 0), (1, rule.total))
    return Sum(total=added[0], terms=terms, constant=-rule.constant)


def _within(rows: dict[str, Bools], first: Bools, second: Bools, name: str) -> bool:
    """Whether a rule that was already found forbids all that these two conditions would."""
    (other,) = (cells for key, cells in rows.items() if key != name)
    return not (rows[name] & ~first).any() and not (other & ~second).any()
