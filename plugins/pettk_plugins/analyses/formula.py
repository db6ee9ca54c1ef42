"""A formula's text to plain values. formulaic only parses it: no part of the text is ever evaluated."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pettk.api import InputError

FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt}
_FAMILY = re.compile(r"\s*(linear|logistic|poisson)\s*:(.*)", re.DOTALL | re.IGNORECASE)
_EXPANSION = re.compile(r"\*\*|\^|[*/]")
_MOST_EXPANSIONS = 12
_HIGH_POWER = re.compile(r"(\*\*|\^)(?!\s*[1-3](?![\d.]|\s*(\*\*|\^)))")
_FORM = "write it as in 'outcome ~ age + sex * smoker', with a name such as `blood pressure` in backticks"


@dataclass(frozen=True)
class Factor:
    """A column as it is, as categories (`C`), or under one of `FUNCTIONS`; and then to a power."""

    column: str
    function: str = ""
    power: int = 1

    @property
    def label(self) -> str:
        inner = f"{self.function}({self.column})" if self.function in FUNCTIONS else self.column
        return inner if self.power == 1 else f"{inner}^{self.power}"


@dataclass(frozen=True)
class Formula:
    text: str
    family: str | None
    """If the user named it."""
    response: Factor
    terms: tuple[tuple[Factor, ...], ...]
    """Each is a product. The intercept is the empty one."""
    offset: Factor | None

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.response, *(factor for term in self.terms for factor in term), *filter(None, [self.offset])


@lru_cache
def parse(text: str) -> Formula:
    """Raise `InputError` for anything but one response and a sum of products of columns."""
    import formulaic

    family, body = (named[1].lower(), named[2]) if (named := _FAMILY.fullmatch(text)) else (None, text)
    # Each of these operators multiplies the number of terms that the parser spells out.
    bare = re.sub(r"`[^`]*`", "x", body)
    if _HIGH_POWER.search(bare) or len(_EXPANSION.findall(bare)) > _MOST_EXPANSIONS:
        raise refusal(text, f"it may have powers up to 3 and {_MOST_EXPANSIONS} of * and **; write products as a:b")
    try:
        parsed: Any = formulaic.Formula(body)
        left, right = ([list(term.factors) for term in side] for side in (parsed.lhs, parsed.rhs))
    except (formulaic.errors.FormulaicError, AttributeError, SyntaxError, ValueError, RecursionError):
        raise refusal(text, f"it is not a formula that pettk can read; {_FORM}") from None
    terms, offsets = [], []
    for term in right:
        if len(term) == 1 and term[0].eval_method.value == "python" and term[0].expr.startswith("offset("):
            offsets.append(_called(text, term[0].expr.removeprefix("offset")))
        else:
            terms.append(_factors(text, term))
    if len(left) != 1 or len(response := _factors(text, left[0])) != 1 or len(offsets) > 1 or not any(terms):
        raise refusal(text, f"it needs one response, at least one term and at most one offset; {_FORM}")
    formula = Formula(text, family, response[0], tuple(terms), offsets[0] if offsets else None)
    if any(factor.column == formula.response.column for factor in formula.factors[1:]):
        raise refusal(text, f"{formula.response.column!r} is on both sides; leave it out on the right")
    return formula


def refusal(text: str, why: str) -> InputError:
    return InputError(f"--analysis {text!r}: {why}")


def _factors(text: str, term: list[Any]) -> tuple[Factor, ...]:
    """Without its constants, which change no conclusion."""
    named = [factor for factor in term if factor.eval_method.value != "literal"]
    return tuple(Factor(one.expr) if one.eval_method.value == "lookup" else _called(text, one.expr) for one in named)


def _called(text: str, code: str) -> Factor:
    """What formulaic would run as Python is matched against the few forms that are allowed."""
    quoted = re.findall(r"`([^`]*)`", code)
    names = {f"_quoted_{at}": name for at, name in enumerate(quoted)}
    stand_ins = iter(names)

    def read(node: ast.expr) -> Factor | None:
        match node:
            case ast.Name(name):
                return Factor(names.get(name, name))
            case ast.BinOp(base, ast.Pow() | ast.BitXor(), ast.Constant(int(power))) if power in (2, 3):
                inner = read(base)
                plain = inner and inner.power == 1 and inner.function != "C"
                return Factor(inner.column, inner.function, power) if inner and plain else None
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return Factor(name)
            case ast.Call(ast.Name("I"), [argument], []):
                return read(argument)
            case ast.Call(ast.Name(function) | ast.Attribute(ast.Name("np"), function), [argument], []):
                inner, function = read(argument), "C" if function == "factor" else function
                if inner and inner == Factor(inner.column) and (function == "C" or function in FUNCTIONS):
                    return Factor(inner.column, function)
        return None

    try:
        found = read(ast.parse(re.sub(r"`[^`]*`", lambda _: next(stand_ins), code), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        found = None
    if found is None:
        allowed = ", ".join(f"{name}(x)" for name in ("C", *FUNCTIONS))
        raise refusal(
            text, f"{code} is not allowed, since a formula is never run; use a column x, {allowed} or I(x**2)"
        )
    return found
