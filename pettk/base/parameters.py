"""Dataclass fields that are declared once, with their help and limits, and take typed values or text."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import field, fields
from functools import cache
from numbers import Integral, Real
from os import PathLike
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from pettk.base.errors import InputError, suggest

T = TypeVar("T")

_LIMITS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def param(
    default: T,
    doc: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
) -> T:
    """Declare a parameter with its default, its line of help and its limits."""
    limits = {"above": above, "at_least": at_least, "below": below, "at_most": at_most}
    return field(default=default, metadata={"doc": doc, "limits": {k: v for k, v in limits.items() if v is not None}})


def convert_fields(record: Any, named: Callable[[str, Any], str]) -> None:
    """Give each field of a frozen dataclass its declared type. `named` says what an error calls a field and value."""
    kind: type = type(record)
    for declared in fields(record):
        given, about = getattr(record, declared.name), declared.metadata
        try:
            if "read" in about:
                value = None if given is None else about["read"](given)
            else:
                value = _convert(given, hints_of(kind)[declared.name])
            _check_limits(value, about.get("limits", {}))
        except (ValueError, TypeError) as error:
            # What is not a single value may be a column or a table, given by mistake.
            shown = given if is_single(given) else f"<{type(given).__name__}>"
            raise InputError(f"{named(declared.name, shown)} is not valid; {error}") from None
        object.__setattr__(record, declared.name, value)


def is_single(value: Any) -> bool:
    return isinstance(value, str | PathLike) or not isinstance(value, Iterable)


def text(value: Any) -> str:
    if not is_single(value):
        raise ValueError("give one name or value")
    return str(value)


def format_value(value: object) -> str:
    """A parameter's value as the command line spells it."""
    if isinstance(value, tuple | list):
        return "x".join(map(format_value, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


hints_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def _convert(value: Any, hint: Any) -> Any:
    """`value`, typed or spelled as text, as the declared type. The ValueError says what would be valid."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        if NoneType in arguments and (value is None or value == "none"):
            return None
        *others, last = (argument for argument in arguments if argument is not NoneType)
        for option in others:
            try:
                return _convert(value, option)
            except ValueError:
                continue
        return _convert(value, last)
    if origin is Literal:
        choices = {str(choice): choice for choice in arguments}
        if str(value) not in choices:
            raise ValueError(suggest(str(value), choices))
        return choices[str(value)]
    if origin is tuple:
        items = value if isinstance(value, tuple | list) else str(value).split("x")
        return tuple(_convert(item, arguments[0]) for item in items)
    if hint is bool:
        if str(value).lower() not in _SWITCHES:
            raise ValueError("give true or false")
        return _SWITCHES[str(value).lower()]
    if hint in (int, float):
        return _number(value, whole=hint is int)
    if hint is object:
        text(value)
    return text(value) if hint is str else value


def _number(value: Any, *, whole: bool) -> int | float:
    wanted = "give a whole number" if whole else "give a finite number"
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise ValueError(wanted)
    if whole and isinstance(value, Integral):
        return int(value)
    try:
        number = float(value)
    except ValueError:
        raise ValueError(wanted) from None
    if not math.isfinite(number) or (whole and not number.is_integer()):
        raise ValueError(wanted)
    return int(number) if whole else number


def _check_limits(value: Any, limits: dict[str, float]) -> None:
    numbers = [item for item in (value if isinstance(value, tuple) else (value,)) if isinstance(item, int | float)]
    if not all(_LIMITS[name](number, limit) for name, limit in limits.items() for number in numbers):
        raise ValueError(f"it must be {describe_limits(limits)}")


def describe_limits(limits: dict[str, float]) -> str:
    """A parameter's limits in words."""
    return " and ".join(f"{name.replace('_', ' ')} {limit:g}" for name, limit in limits.items())
