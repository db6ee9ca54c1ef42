"""Entry points to components, by kind and name."""

import dataclasses
import inspect
from dataclasses import dataclass
from functools import cache
from importlib.metadata import Distribution, EntryPoint, entry_points
from typing import Any

import pluggy

from pettk import hookspecs
from pettk.base import (
    PET,
    Attack,
    Component,
    Dataset,
    Format,
    InputError,
    Mechanism,
    Metric,
    Model,
    Recognizer,
    Step,
    Study,
    Unavailable,
    suggest,
)
from pettk.base.parameters import hints_of

# Mechanisms come first, since the hook for PETs is given them.
BASES: dict[str, type[Component]] = {
    base.kind: base for base in (Mechanism, PET, Step, Model, Attack, Metric, Dataset, Study, Format, Recognizer)
}
SINGULAR = {kind: kind.removesuffix("s") for kind in BASES} | {
    "pets": "PET",
    "datasets": "data set",
    "studies": "study",
}


@dataclass(frozen=True)
class Entry:
    """A component and the entry point that brought it."""

    component: type[Any]
    plugin: EntryPoint
    package: str
    """Who provides it: its plugin's package, or the package of a part that pettk only wraps."""


class Registry:
    """Every installed component. Each entry point loads on its own, so a broken one costs only its own components."""

    def __init__(self, plugins: list[EntryPoint]) -> None:
        self.problems: list[str] = []
        """One line for each plugin that is broken and for each name that is taken twice."""
        self._entries: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in BASES}
        self._managers: list[tuple[EntryPoint, pluggy.PluginManager]] = []
        for plugin in sorted(plugins, key=lambda plugin: (_package(plugin) != "pettk", _package(plugin), plugin.name)):
            manager = pluggy.PluginManager("pettk")
            manager.add_hookspecs(hookspecs)
            try:
                manager.register(plugin.load())
                manager.check_pending()
            except (Exception, SystemExit) as error:
                self._broken(plugin, error)
            else:
                self._managers.append((plugin, manager))
        for kind in BASES:
            self._collect(kind)

    def entries(self, kind: str) -> list[Entry]:
        """The components of one kind, pettk's own first, less any whose name is taken twice."""
        return [entries[0] for entries in self._entries[kind].values() if len(entries) == 1]

    def components(self, kind: str) -> list[type[Any]]:
        return [entry.component for entry in self.entries(kind)]

    def names(self, kind: str) -> list[str]:
        return list(self._entries[kind])

    def find(self, kind: str, name: str) -> Entry:
        entries = self._entries[kind].get(name)
        if not entries:
            raise InputError(f"there is no {SINGULAR[kind]} named {name!r}; {suggest(name, self._entries[kind])}")
        if len(entries) > 1:
            raise InputError(_clash(kind, name, entries))
        return entries[0]

    def origin(self, component: type[Component]) -> EntryPoint | None:
        """The entry point that brought this very class, if one did."""
        entries = self._entries[component.kind].get(getattr(component, "name", ""), [])
        return next((entry.plugin for entry in entries if entry.component is component), None)

    def devices(self) -> list[str]:
        """The devices that can be used here."""
        found = (device for _, manager in self._managers for names in manager.hook.pettk_devices() for device in names)
        return list(dict.fromkeys(["cpu", *found]))

    def first(self, hook: str, **arguments: Any) -> Any:
        """The answer of the first plugin that has one, or None. Other packages are asked before pettk's own."""
        answers = (getattr(manager.hook, hook)(**arguments) for _, manager in reversed(self._managers))
        return next((answer for answer in answers if answer is not None), None)

    def ask(self, hook: str, **arguments: Any) -> Any:
        """`first`, where the core cannot do without an answer."""
        if (answer := self.first(hook, **arguments)) is None:
            raise Unavailable(f"no installed plugin answers the hook {hook}; reinstall pettk")
        return answer

    def _collect(self, kind: str) -> None:
        arguments = {"mechanisms": self.components(Mechanism.kind)} if kind == PET.kind else {}
        for plugin, manager in self._managers:
            try:
                answers = getattr(manager.hook, f"pettk_{kind}")(**arguments)
                components = [_checked(component, kind) for answer in answers for component in answer]
            except Exception as error:
                self._broken(plugin, error)
                continue
            for component in components:
                makers = map(_package, filter(None, (plugin, *map(self.origin, component.parts))))
                package = next((maker for maker in makers if maker != "pettk"), "pettk")
                self._entries[kind].setdefault(component.name, []).append(Entry(component, plugin, package))
        self.problems += [_clash(kind, name, found) for name, found in self._entries[kind].items() if len(found) > 1]

    def _broken(self, plugin: EntryPoint, error: BaseException) -> None:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        self.problems.append(f"plugin {plugin.name!r} of package {_package(plugin)!r} is broken: {cause}")


@cache
def registry() -> Registry:
    """The components of every installed plugin."""
    return Registry(list(entry_points(group="pettk")))


def installed(kind: str) -> list[type[Any]]:
    """The classes of the installed components of one kind, such as "metrics"."""
    return registry().components(kind)


@cache
def package_name(package: Distribution) -> str:
    """Asking the package itself parses its metadata each time."""
    return package.name


def _package(plugin: EntryPoint) -> str:
    return package_name(plugin.dist) if plugin.dist else plugin.module


def _checked(component: Any, kind: str) -> type[Component]:
    if not (inspect.isclass(component) and issubclass(component, BASES[kind])):
        raise TypeError(f"pettk_{kind} must return subclasses of {BASES[kind].__name__}, not {component!r}")
    if not isinstance(name := getattr(component, "name", None), str) or len(name.split()) != 1:
        raise TypeError(f"{component.__name__} needs a `name` of one word")
    if any(declared.name == "name" for declared in dataclasses.fields(component)):
        raise TypeError(f"{component.__name__} declares `name` as a parameter; leave out its annotation")
    # What `pettk list` and a run with the defaults do to every component must not break them for all the others.
    hints_of(component)
    for setting in getattr(component, "panel", ()):
        component(**setting)
    if getattr(component, "default", False):
        component()
    if issubclass(component, Format):
        _check_format(component())
    return component


def _check_format(one: Format) -> None:
    """Every file is matched against every format, so one that is badly declared must not reach that point."""
    for ends in (one.suffixes, one.writes):
        if not isinstance(ends, tuple) or not all(end.startswith(".") and end == end.lower() for end in ends):
            raise TypeError(f"{type(one).__name__} needs tuples of lower-case suffixes, such as ('.csv',)")
    if not isinstance(one.signatures, tuple) or not all(isinstance(start, bytes) for start in one.signatures):
        raise TypeError(f"{type(one).__name__} needs a tuple of bytes as its `signatures`")


def _clash(kind: str, name: str, entries: list[Entry]) -> str:
    packages = " and ".join(repr(entry.package) for entry in entries)
    return f"the {SINGULAR[kind]} {name!r} is defined by both {packages}; uninstall one of them"
