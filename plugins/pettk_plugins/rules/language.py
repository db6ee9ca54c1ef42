"""The small language of a schema's `rules`. It is parsed here, and never run as code."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pettk.api import Column, InputError, Table, suggest
from pettk_plugins.rules.cells import countable
from pettk_plugins.rules.expressions import FUNCTIONS, Expression, Term, joined, named, names_in
from pettk_plugins.rules.kinds import (
    WEEKDAYS,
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
)

_TOKEN = re.compile(
    r"""\s*(`(?:[^`]|``)*`|"(?:[^"\\]|\\.)*"|'[^']*'|\d+\.?\d*(?:[eE][-+]?\d+)?(?!\w)|\w+|[<>=!]=|\*\*|\S)"""
)
_COMPARISONS = ("<", "<=", ">", ">=")
_LEVELS = (("or",), ("and",), ("+", "-"), ("*", "/"))
"""The operators, from those that bind least."""
_DEEPEST = 50


def declared_rules(table: Table, texts: Sequence[str], read: Callable[[Column, str], float]) -> list[RowRule]:
    """The schema's rules, and those that its hierarchies give."""
    # Only the columns are wanted, so no row is copied.
    columns = {column.name: column for column in table.take(np.arange(0)).with_target_column().columns}
    written, mapped = [_Parser(text, columns, read).whole() for text in texts], list(_from_hierarchies(columns))
    for rule in written:
        if isinstance(rule, Fixed) and rule.text not in (other.text for other in mapped):
            raise InputError(
                f"the rule {rule.text!r} needs the map itself: give {rule.child!r} a `hierarchy` with a level whose "
                f"groups are the categories of {rule.parent!r}"
            )
    off = [rule for rule in written if isinstance(rule, Off) and rule.what != "all"]
    mapped = [rule for rule in mapped if not any(switch.covers(rule) for switch in off)]
    return [*(rule for rule in written if not isinstance(rule, Fixed)), *mapped]


def _from_hierarchies(columns: dict[str, Column]) -> Iterator[Fixed]:
    """A level of a hierarchy fixes any column whose categories are that level's groups."""
    for child in columns.values():
        for groups in zip(*(child.hierarchy or {}).values(), strict=True):
            for parent in columns.values():
                if parent is not child and len({*groups}) > 1 and {*groups} <= {*parent.categories}:
                    pairs = tuple(zip(child.hierarchy or {}, groups, strict=True))
                    yield Fixed(child=child.name, parent=parent.name, pairs=pairs)


class _Parser:
    def __init__(self, text: str, columns: dict[str, Column], read: Callable[[Column, str], float]) -> None:
        self.text, self.tokens, self.columns, self.read = text, [*_TOKEN.findall(text), "", ""], columns, read

    def whole(self) -> RowRule:
        try:
            self.need(self.depth() <= _DEEPEST, "it has too many brackets within brackets")
            rule = self.rule()
            self.expect("")
        except InputError as error:
            raise InputError(f"the rule {self.text!r}: {error}") from None
        return replace(rule, written=True)

    def depth(self) -> int:
        return int(np.cumsum([(token == "(") - (token == ")") for token in self.tokens]).max())

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop(0) if self.tokens[0] in wanted else None

    def expect(self, *wanted: str) -> str:
        if (token := self.take(*wanted)) is None:
            expected = " or ".join(word or "its end" for word in wanted)
            raise InputError(f"expected {expected}, and found {self.tokens[0] or 'nothing more'}")
        return token

    def rule(self) -> RowRule:
        if self.take("off"):
            self.expect(":")
            if not self.tokens[1]:
                return Off(what=self.take("all") or named(self.column().name))
            return Off(what=self.rule().text)
        if self.take("if"):
            when = self.condition()
            self.expect("then")
            return Implication(when=when, then=self.condition())
        if self.tokens[1] == "of":
            return self.calendar()
        if self.tokens[1] in ("fixes", "by", "in"):
            return self.about(self.column(), self.expect("fixes", "by", "in"))
        left = self.expression()
        operator, right = self.expect("==", "~", *_COMPARISONS), self.expression()
        self.need(bool(names_in(left) + names_in(right)), "it speaks of no column")
        if operator in _COMPARISONS:
            self.need(left != right, "its two sides are the same")
            later, earlier = (left, right) if operator[0] == ">" else (right, left)
            return Order(later=later, earlier=earlier, strict=len(operator) == 1)
        name, expression = _solved(left, right)
        self.need(bool(names_in(expression)), "a formula needs a column on its right")
        self.need(name not in names_in(expression), f"{name!r} stands on both sides")
        if operator == "==":
            return Formula(name=name, expression=expression)
        self.need(self.columns[name].numeric, f"{name!r} is no number or date")
        rule = Near(name=name, expression=expression)
        if not self.take("within"):
            return rule
        within, percent = self.number(), bool(self.take("%"))
        self.need(within > 0 and percent == rule.ratio, "write `within 10%` for a product, and `within 10` for a sum")
        return replace(rule, within=within / 100 if percent else within)

    def about(self, column: Column, word: str) -> RowRule:
        if word == "fixes":
            return Fixed(child=column.name, parent=self.column().name, pairs=())
        self.need(column.numeric, f"{column.name!r} is no number or date")
        if word == "by":
            self.need((by := self.column()) is not column, f"{column.name!r} stands on both sides")
            return Ranges(name=column.name, by=by.name)
        _, _, step = self.expect("steps"), self.expect("of"), self.number()
        monthly = self.take("month")
        start = self.number() if self.take("from") else 0.0
        if monthly:
            self.need(bool(column.date_format), f"{column.name!r} is no date")
            self.need(step == 1 and start in (0, -1), "write `1 month`, or for the last of each `1 month from -1`")
            return Months(name=column.name, start=start)
        self.need(step > 0, "a step must be above 0")
        exact = column.decimals is None or (round(step, column.decimals), round(start, column.decimals)) == (
            step,
            start,
        )
        self.need(exact, f"{column.name!r} has too few decimals for such steps")
        return Steps(name=column.name, step=step, start=start)

    def expression(self, level: int = 0) -> Expression:
        if level == len(_LEVELS):
            base = self.operand()
            return Term("^", (base, self.number())) if self.take("^", "**") else base
        operators, operands = _LEVELS[level], []
        operator = ("-" in operators and self.take("-")) or operators[0]
        while operator:
            operand = self.expression(level + 1)
            operands.append(operand if operator == operators[0] else Term(operator, (operand,)))
            operator = self.take(*operators) or ""
        return joined(operators[0], operands)

    def operand(self) -> Expression:
        token = self.tokens[0]
        if self.take("("):
            inner, _ = self.expression(), self.expect(")")
            return inner
        if token in FUNCTIONS and self.tokens[1] == "(":
            _, _, operands = self.take(token), self.take("("), [self.expression()]
            while self.expect(",", ")") == ",":
                operands.append(self.expression())
            self.need(FUNCTIONS[token] in (None, len(operands)), f"{token} takes {FUNCTIONS[token]} in its brackets")
            return Term(token, tuple(operands))
        if token[:1].isdigit() and token not in self.columns:
            return self.number()
        if token[:1] in ('"', "'"):
            return float(self.value(Column(name="", kind="numeric", date_format="%Y-%m-%d")))
        column = self.column()
        self.need(countable(column), f"{column.name!r} is no number or date, and no yes or no")
        return column.name

    def calendar(self) -> RowRule:
        part, _, column = self.expect("hour", "weekday"), self.expect("of"), self.column()
        self.need(bool(column.date_format), f"{column.name!r} is no date")
        if part == "weekday":
            self.expect("in")
            days = self.listed(Column(name=part, kind="categorical", categories=WEEKDAYS))
            return Weekdays(name=column.name, days=tuple(sorted(WEEKDAYS.index(str(day)) for day in days)))
        _, start, _, end = self.expect("from"), self.number(), self.expect("to"), self.number()
        self.need({start, end} <= {*range(25)} and start % 24 != end % 24, "give two different hours from 0 to 24")
        return Hours(name=column.name, start=int(start), end=int(end))

    def condition(self) -> Condition:
        column = self.column()
        operator = self.expect("is", "==", "!=", "in", "not", *_COMPARISONS)
        if operator == "is":
            negated, _ = self.take("not"), self.expect("missing")
            return Condition(column.name, "not in" if negated else "in")
        if operator in ("in", "not"):
            return Condition(
                column.name, f"not {self.expect('in')}" if operator == "not" else "in", self.listed(column)
            )
        self.need(column.numeric or operator in ("==", "!="), f"the categories of {column.name!r} have no order")
        shown = self.tokens[0][1:-1] if column.date_format else None
        return Condition(
            column.name, {"==": "in", "!=": "not in"}.get(operator, operator), (self.value(column),), shown
        )

    def listed(self, column: Column) -> tuple[str | float, ...]:
        self.expect("[")
        values = [self.value(column)]
        while self.take(","):
            values.append(self.value(column))
        self.expect("]")
        return tuple(values)

    def value(self, column: Column) -> str | float:
        if column.numeric and not column.date_format:
            return self.number()
        token = self.tokens.pop(0) if self.tokens[0] else ""
        word = re.sub(r"\\(.)", r"\1", token[1:-1]) if token[:1] in "\"'" else token
        code = self.read(column, word)
        if column.date_format:
            self.need(not math.isnan(code), f'{word!r} is no date; write one as "2024-01-31"')
            return code
        self.need(code >= 0, f"{word!r} is no category of {column.name!r}; {suggest(word, column.categories)}")
        return column.categories[int(code)]

    def number(self) -> float:
        sign = self.take("-") or ""
        self.need(bool(re.fullmatch(r"[\d.]+([eE][-+]?\d{1,2})?", self.tokens[0])), "expected a number")
        return float(sign + self.tokens.pop(0))

    def column(self) -> Column:
        token, columns = self.tokens[0], self.columns
        name = token[1:-1].replace("``", "`") if token.startswith("`") else token
        self.need(
            name in columns, f"there is no column {name!r}; {suggest(name, columns)} Put odd names in `backticks`."
        )
        self.tokens.pop(0)
        return columns[name]

    @staticmethod
    def need(condition: bool, otherwise: str) -> None:
        if not condition:
            raise InputError(otherwise)


def _solved(left: Expression, right: Expression) -> tuple[str, Expression]:
    """The column that stands alone, and the other side. Parts that add up to a number are solved for the last."""
    for alone, other in ((left, right), (right, left)):
        if isinstance(alone, str):
            return alone, other
    for parts, total in ((left, right), (right, left)):
        if isinstance(parts, Term) and parts.operator == "+" and isinstance(last := parts.operands[-1], str):
            return last, Term("+", (total, *(Term("-", (part,)) for part in parts.operands[:-1])))
    raise InputError("write one column alone on one side")
