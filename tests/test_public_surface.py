"""What has been released keeps working. To add to the list on purpose: `python tests/test_public_surface.py`."""

import dataclasses
import inspect
import typing
from pathlib import Path

from sklearn.base import BaseEstimator

import pettk
import pettk.api
import pettk.testing
from pettk.cli import build_parser

RELEASED = Path(__file__).with_name("public_surface.txt")


def parameters(function):
    return [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]


def surface():
    for module in (pettk, pettk.api, pettk.testing):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path, parameters(thing) if inspect.isfunction(thing) else members(thing)
    for kind in returned():
        yield f"returned/{kind.__name__}", members(kind)
    for kind, components in pettk.list_components().items():
        for component in components:
            if component["package"] == "pettk":
                yield f"{kind}/{component['name']}", [parameter["name"] for parameter in component["parameters"]]
    (commands,) = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    for name, parser in commands.items():
        yield f"command/{name}", [flag for action in parser._actions for flag in action.option_strings]


def returned():
    """The types that public functions return, and those in their fields, unless they are public by name."""
    functions = [thing for name in pettk.__all__ if inspect.isfunction(thing := getattr(pettk, name))]
    hints, found = [typing.get_type_hints(function)["return"] for function in functions], []
    while hints:
        hints += typing.get_args(hint := hints.pop())
        if inspect.isclass(hint) and hint.__module__.startswith("pettk") and hint not in found:
            found.append(hint)
            hints += hint.__subclasses__() if issubclass(hint, BaseEstimator) else []
            if dataclasses.is_dataclass(hint):
                hints += [field.type for field in dataclasses.fields(hint) if not field.name.startswith("_")]
    return [kind for kind in found if kind.__name__ not in pettk.api.__all__]


def members(thing):
    if not (inspect.isclass(thing) and thing.__module__.startswith("pettk")):
        return []
    own = [name for base in thing.__mro__ if base.__module__.startswith("pettk") for name in vars(base)]
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    return [name for name in own + fields if not name.startswith("_")]


def released():
    return {line.split()[0]: set(line.split()[1:]) for line in RELEASED.read_text().splitlines()}


def test_nothing_released_is_gone():
    now = dict(surface())
    assert released().keys() - now.keys() == set()
    assert {name: gone for name, parts in released().items() if (gone := parts - set(now[name]))} == {}


def test_nothing_became_public_by_accident():
    before = released()
    assert [name for name, parts in surface() if name not in before or set(parts) - before[name]] == []


if __name__ == "__main__":
    merged = released() if RELEASED.exists() else {}
    for name, parts in surface():
        merged.setdefault(name, set()).update(parts)
    RELEASED.write_text("".join(" ".join([name, *sorted(parts)]) + "\n" for name, parts in sorted(merged.items())))
