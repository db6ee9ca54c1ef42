"""What is installed, described from each component's own declaration."""

import dataclasses
import inspect
from collections.abc import Set
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pettk.base import PET, Attack, Format, InputError, Mechanism, Metric, suggest
from pettk.base.parameters import describe_limits, format_value, hints_of
from pettk.components.attempts import attempt
from pettk.components.registry import BASES, Entry, registry

_TYPES = {bool: "true or false", int: "whole number", float: "number", str: "text", NoneType: "none"}


def list_components(kind: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """By kind, each installed component's name, summary, package and parameters."""
    if kind is not None and kind not in BASES:
        raise InputError(f"there is no kind {kind!r}; {suggest(kind, BASES)}")
    return {
        kind: sorted((_described(entry) for entry in registry().entries(kind)), key=lambda found: found["name"])
        for kind in ([kind] if kind else BASES)
    }


def describe(name: str) -> list[dict[str, Any]]:
    """The components of this name: one, unless several kinds have it."""
    kinds = [kind for kind in BASES if name in registry().names(kind)]
    if not kinds:
        names = [name for kind in BASES for name in registry().names(kind)]
        raise InputError(f"there is no component named {name!r}; {suggest(name, names)}")
    return [_described(registry().find(kind, name)) for kind in kinds]


def _described(entry: Entry) -> dict[str, Any]:
    component = entry.component
    # A dataclass without a docstring is given its signature as one.
    doc = inspect.cleandoc(component.__doc__ or "")
    paragraphs = [] if doc.startswith(f"{component.__name__}(") else [" ".join(p.split()) for p in doc.split("\n\n")]
    hints = hints_of(component)
    return {
        "name": component.name,
        "kind": component.kind,
        "summary": paragraphs[0] if paragraphs else "",
        "details": paragraphs[1:],
        "package": entry.package,
        "facts": _facts(component),
        "parameters": [
            {
                "name": field.name,
                "default": _default(field),
                "takes": " ".join(
                    [_type(hints[field.name]), describe_limits(field.metadata.get("limits", {}))]
                ).strip(),
                "help": field.metadata.get("doc", ""),
            }
            for field in dataclasses.fields(component)
        ],
    }


def _default(field: dataclasses.Field[Any]) -> str | None:
    if field.default_factory is not dataclasses.MISSING:
        return format_value(field.default_factory())
    return None if field.default is dataclasses.MISSING else format_value(field.default)


def _type(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(_type(argument) for argument in sorted(arguments, key=lambda one: one is not NoneType))
    if origin is Literal:
        return " or ".join(map(str, arguments))
    return f"{_type(arguments[0])}s joined by x," if origin is tuple else _TYPES.get(hint, "object")


def _facts(component: Any) -> dict[str, str]:
    facts = {}
    if issubclass(component, Mechanism):
        uses = [f"randomizes {component.takes}"] * component.randomizes() + ["samples noise"] * component.samples()
        facts["offers"] = "; ".join(uses)
    if issubclass(component, PET):
        facts["guarantee"] = component.promise
        facts["protects"] = (
            "a table to publish" if component.publishes else "nothing" if component.baseline else "a model"
        )
        if component.default_model:
            facts["default model"] = component.default_model
    if issubclass(component, Attack):
        # These may follow from the parameters, and an attack that has a required one cannot be built here.
        attack = attempt(component).value or component
        if isinstance(attack.needs, Set) and isinstance(attack.strong, bool):
            facts["needs"] = ", ".join(sorted(attack.needs))
            facts["strong"] = "yes" if attack.strong else "no"
    if issubclass(component, Metric):
        facts["better"] = component.better
    if issubclass(component, Format):
        facts["reads"] = " ".join(component.suffixes) or "nothing"
        facts["writes"] = " ".join(component.writes) or "nothing"
    if getattr(component, "default", False):
        facts["used by default"] = "yes"
    return facts
