"""Specs such as "input:laplace epsilon=0.1,1" to checked components."""

import dataclasses
import itertools
import math
import shlex
from collections.abc import Container, Iterable, Sequence
from typing import Any

from pettk.base import Attack, Component, InputError, Metric, Unavailable, suggest
from pettk.base.table import TaskName
from pettk.components.registry import BASES, SINGULAR, registry

_MOST_SETTINGS = 1_000_000


def parse(kind: str, spec: str) -> list[Any]:
    """One component for each combination of the swept values. A comma sweeps; `x` joins sizes."""
    try:
        name, *settings = shlex.split(spec)
    except ValueError:
        raise InputError(f"cannot read the {SINGULAR[kind]} {spec!r}; write NAME KEY=VALUE ...") from None
    component = registry().find(kind, name).component
    declared = {field.name: field for field in dataclasses.fields(component)}
    sweeps: dict[str, list[str]] = {}
    for setting in settings:
        key, equals, values = setting.partition("=")
        if not equals:
            raise InputError(f"{name}: {setting!r} is not KEY=VALUE; give each {SINGULAR[kind]} a flag of its own")
        key = key.replace("-", "_")
        if key not in declared:
            raise InputError(f"{name} has no parameter {key!r}; {suggest(key, declared)}")
        if key in sweeps:
            raise InputError(f"{name}: {key} is given twice; to sweep it, write {key}=A,B")
        sweeps[key] = values.split(",")
    _check_required(component, sweeps)
    if (count := math.prod(map(len, sweeps.values()))) > _MOST_SETTINGS:
        raise InputError(f"{name}: the sweep has {count:,} settings; sweep fewer values at a time")
    return [component(**dict(zip(sweeps, values, strict=True))) for values in itertools.product(*sweeps.values())]


def resolve(kind: str, given: Any) -> list[Any]:
    """Specs, components and component classes, alone or in a list, as components in order and without repeats."""
    items: Iterable[Any] = given if isinstance(given, list | tuple) else [given]
    components: list[Any] = []
    for item in items:
        if isinstance(item, str):
            components += parse(kind, item)
        elif isinstance(item, BASES[kind]):
            components.append(item)
        elif isinstance(item, type) and issubclass(item, BASES[kind]):
            _check_required(item, ())
            components.append(item())
        else:
            raise InputError(f"each {SINGULAR[kind]} is a spec or a pettk.api.{BASES[kind].__name__}, not {type(item)}")
    distinct: dict[str, Any] = {}
    for component in components:
        _check_distinct(kind, component, distinct.setdefault(component.spec, component))
    return list(distinct.values())


def resolve_one(kind: str, given: Any) -> Any:
    """The one component that `given` stands for."""
    components = resolve(kind, given)
    if len(components) != 1:
        raise InputError(f"give one {SINGULAR[kind]} at one setting here, not {len(components)}")
    return components[0]


def _check_required(component: Any, given: Container[str]) -> None:
    for field in dataclasses.fields(component):
        if field.name not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{component.name} needs a value for {field.name}; write {field.name}=VALUE")


def _check_distinct(kind: str, component: Any, first: Any) -> None:
    """Results, seeds and releases go by the spec, and attacks and metrics are looked up by their hash."""
    if type(component) is not type(first):
        classes = f"{type(first).__name__} and {type(component).__name__}"
        raise InputError(f"{classes} are both the {SINGULAR[kind]} {component.name!r}; give one another `name`")
    if isinstance(component, Attack | Metric):
        try:
            hash(component)
        except TypeError:
            raise InputError(f"{component.name} has a parameter that cannot be hashed; use a tuple for it") from None


def flagged(kind: str, flag: str, task: TaskName | None = None) -> list[Any]:
    """The components of this kind that set the class attribute `flag`, at their defaults; or those for one task."""
    found = [component() for component in registry().components(kind) if getattr(component, flag, False)]
    if task:
        return [component for component in found if task in component.tasks]
    if not found:
        raise Unavailable(f"no installed plugin provides the {flag} among the {kind}; reinstall pettk")
    return found


def result_name(component: Component, among: Sequence[Component]) -> str:
    """Its key in the results: its name, with its parameters only where the run has it at several settings."""
    return component.name if sum(other.name == component.name for other in among) == 1 else component.label
