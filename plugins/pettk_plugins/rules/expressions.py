"""Arithmetic on a row's cells: its value, how far rounding may have moved that, and how it is written."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from pettk.api import Floats
from pettk_plugins.rules.cells import NamedColumns, last_digit

KEYWORDS = frozenset({"if", "then", "is", "not", "in", "missing", "fixes", "of", "from", "to", "off", "all"})
FUNCTIONS = dict.fromkeys(("sum", "mean", "min", "max", "least", "greatest")) | {"years": 2, "floor": 1}
"""With the number of their arguments, where that is fixed. The first four pass over missing cells."""
_PICKS: dict[str, Callable[..., Any]] = {"min": np.fmin, "max": np.fmax, "least": np.minimum, "greatest": np.maximum}
_BINDING = {"or": 1, "and": 2, "+": 3, "-": 3, "*": 4, "/": 4, "^": 5}


@dataclass(frozen=True)
class Term:
    """An operator or a function. `-` and `/` have one operand, and stand among those of `+` and `*`."""

    operator: str
    operands: tuple["Expression", ...]


Expression: TypeAlias = Term | str | float
"""A text is a column's name."""


def joined(operator: str, operands: Iterable[Expression]) -> Expression:
    operands = tuple(operands)
    return operands[0] if len(operands) == 1 else Term(operator, operands)


def names_in(expression: Expression) -> tuple[str, ...]:
    if isinstance(expression, Term):
        return tuple(dict.fromkeys(name for operand in expression.operands for name in names_in(operand)))
    return (expression,) if isinstance(expression, str) else ()


def value_of(expression: Expression, data: NamedColumns) -> Floats:
    """NaN where a cell that it needs is missing, and where it has no finite value."""
    return evaluated(expression, data)[0]


def evaluated(expression: Expression, data: NamedColumns) -> tuple[Floats, Floats]:
    """The value, and its error to first order if each cell with decimals is off by half its last digit."""
    with np.errstate(all="ignore"):
        value, error = _evaluated(expression, data)
    return np.where(np.isfinite(value), value, np.full(len(data), np.nan)), error


def _evaluated(expression: Expression, data: NamedColumns) -> tuple[Any, Any]:
    if isinstance(expression, str):
        step, cells = last_digit(data.columns[expression]), data.numbers(expression)
        # Whole numbers are counts.
        return cells, step / 2 * (step < 1) + 1e-9 * np.abs(cells)
    if not isinstance(expression, Term):
        return np.float64(expression), 0.0
    parts = [_evaluated(operand, data) for operand in expression.operands]
    values, errors = zip(*parts, strict=True)
    match expression.operator:
        case "+":
            return sum(values), sum(errors)
        case "-":
            return -values[0], errors[0]
        case "*":
            return reduce(lambda a, b: (a[0] * b[0], np.abs(a[0]) * b[1] + np.abs(b[0]) * a[1]), parts)
        case "/":
            return 1 / values[0], errors[0] / values[0] ** 2
        case "^":
            power = values[0] ** values[1]
            return power, np.nan_to_num(np.abs(power * values[1] / values[0])) * errors[0]
        case "sum" | "mean":
            count = sum(~np.isnan(value) for value in values) if expression.operator == "mean" else 1
            return sum(map(np.nan_to_num, values)) / count, sum(map(np.nan_to_num, errors)) / count
        case "years":
            return np.floor((_calendar_days(values[1]) - _calendar_days(values[0])) / 372), 0.0
        case "floor":
            return np.floor(values[0] + 1e-9), 0.0
        case "or":
            return np.where(reduce(np.fmax, values) > 0, 1.0, reduce(np.maximum, values)), 0.0
        case "and":
            return np.where(reduce(np.fmin, values) == 0, 0.0, np.sign(reduce(np.minimum, values))), 0.0
    return reduce(_PICKS[expression.operator], values), reduce(np.fmax, errors)


def _calendar_days(days: Floats) -> Floats:
    """As if every month had 31 days, so that every year has 372."""
    dates = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return np.where(np.isnan(days), np.nan, months.astype(np.int64) * 31 + (dates - months).astype(np.int64))


def text_of(expression: Expression, within: int = 0) -> str:
    """In the schema's language, with brackets if it binds no more tightly than what it stands `within`."""
    if not isinstance(expression, Term):
        return named(expression) if isinstance(expression, str) else number_text(expression)
    operator, operands = expression.operator, expression.operands
    if operator == "years":
        dates = (f'"{np.datetime64(round(one), "D")}"' if isinstance(one, float) else text_of(one) for one in operands)
        return f"years({', '.join(dates)})"
    if operator in FUNCTIONS:
        return f"{operator}({', '.join(map(text_of, operands))})"
    binding = _BINDING[operator]
    if operator in ("-", "/"):
        text = ("- " if operator == "-" else "1 / ") + text_of(operands[0], binding)
    else:
        inverse, words = {"+": "-", "*": "/"}.get(operator), []
        for operand in operands:
            inverted = isinstance(operand, Term) and operand.operator == inverse
            inner = operand.operands[0] if isinstance(operand, Term) and inverted else operand
            words += [inverse if inverted and inverse else operator, text_of(inner, binding)]
        text = " ".join(words[1:] if words[0] == operator else ["1"] * (operator == "*") + words)
    return f"({text})" if binding <= within else text


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def named(name: str) -> str:
    """A column's name as a rule writes it: in backticks, unless it is one word that the language does not use."""
    return name if name.isidentifier() and name not in KEYWORDS else "`" + name.replace("`", "``") + "`"
