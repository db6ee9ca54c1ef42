"""The options of the public functions. Each is declared once, and gives a keyword, a flag and a line of the manual."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import wraps
from typing import Any, Self, TypeVar

from pettk.base.errors import InputError, suggest
from pettk.base.parameters import convert_fields

T = TypeVar("T")


def option(default: T, metavar: str, doc: str, *, read: Callable[[Any], Any] | None = None, **limits: float) -> T:
    """`read` converts a value that is given, where its type does not say how. `limits` are those of `param`."""
    about = {"doc": doc, "metavar": metavar, "limits": limits}
    return field(default=default, metadata=about | ({"read": read} if read else {}))


_ONE_EACH = {"analyses": "analysis"}
"""Options whose flag is in the singular and is given once for each value, since a value may hold a comma."""


def flag(name: str) -> str:
    return "--" + _ONE_EACH.get(name, name).replace("_", "-")


def flags(keywords: Mapping[str, Any]) -> list[str]:
    """The words of a command line that stand for these keyword arguments."""
    words = []
    for name, value in keywords.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
            continue
        if name in _ONE_EACH:
            words += [word for item in value for word in (flag(name), item)]
            continue
        items = value if isinstance(value, tuple | list) else None
        text = str(value) if items is None else ",".join(str(item).replace(",", r"\,") for item in items)
        words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return words


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"there is no option {name!r}; {suggest(name, known)}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen dataclass whose fields are made by `option`."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if hasattr(value, "head") or getattr(value, "ndim", 0) > 1:
                raise InputError(f"{flag(name)} takes names or values, and not the cells of a {type(value).__name__}")
        convert_fields(self, lambda name, value: f"{flag(name)} {value!r}")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From keyword arguments, naming the nearest option where one is misspelt."""
        check_names(given, cls.__dataclass_fields__)
        return cls(**given)

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}


def taking(kind: type[Options], *, beside: type[Options] = Options) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Give a function each option of `kind` as a keyword. It gets them as one argument, `settings`.

    `beside` has the other keywords that it takes, so that a misspelt name is compared with all of them.
    """

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        signature = inspect.signature(function)
        own = [one for one in signature.parameters.values() if one.name != "settings"]
        own += [inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default) for f in fields(kind)]

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> T:
            check_names(keywords, [*(one.name for one in own), *beside.__dataclass_fields__])
            settings = kind(**{f.name: keywords.pop(f.name) for f in fields(kind) if f.name in keywords})
            return function(*arguments, settings=settings, **keywords)

        call.__signature__ = signature.replace(parameters=sorted(own, key=lambda one: one.kind))  # type: ignore[attr-defined]
        return call

    return decorate
