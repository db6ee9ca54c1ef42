"""Which code a result came from: for cache keys, for checking remote workers, and for the report."""

import hashlib
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from pathlib import Path

from packaging.requirements import Requirement

from pettk.base import Component
from pettk.base.seeds import digest
from pettk.components.estimator import NoModel
from pettk.components.registry import package_name, registry
from pettk.run.cache.store import UNCACHED

CORE = ("pettk", "pettk_kernels")
"""The packages that any result may depend on: every plugin can reach them through the API."""


def version_key(component: type[Component] | None) -> str:
    """Changes with the source of the component's plugin, or of the core for None, and with their libraries.

    A class that no entry point brought can change unseen, as in a notebook, so its results are not cached.
    """
    if component in (None, NoModel):
        return digest(*map(source_hash, CORE), _versions("pettk"))
    assert component
    plugin = registry().origin(component)
    parts = [version_key(part) for part in component.parts]
    if plugin is None or plugin.dist is None or UNCACHED in parts:
        return UNCACHED
    return digest(source_hash(plugin.module), _versions(package_name(plugin.dist)), parts)


def plugin_modules(components: Iterable[type[Component]]) -> dict[str, str]:
    """The entry-point module behind each component and its parts, with the name of its package."""
    modules = {}
    for component in components:
        if (plugin := registry().origin(component)) and plugin.dist:
            modules[plugin.module] = package_name(plugin.dist)
        modules |= plugin_modules(component.parts)
    return modules


def source_hashes(components: Iterable[type[Component]]) -> dict[str, str]:
    """By module, the source of the core and of the plugins behind these components."""
    return {module: source_hash(module) for module in (*CORE, *sorted(plugin_modules(components)))}


def installed_versions(components: Iterable[type[Component]]) -> dict[str, str]:
    """Python, pettk, the packages behind these components, and what they require."""
    versions = {"python": platform.python_version()}
    for package in dict.fromkeys(["pettk", *plugin_modules(components).values()]):
        versions |= _versions(package)
    return versions


@cache
def source_hash(module: str) -> str:
    """A hash of the package that holds a module. An editable install changes while its version does not."""
    loaded = import_module(module)
    path = Path(str(loaded.__file__))
    files = sorted(path.parent.rglob("*.py")) if loaded.__package__ else [path]
    return hashlib.sha256(b"\0".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files)).hexdigest()


@cache
def _versions(package: str) -> dict[str, str]:
    versions = {package: metadata.version(package)}
    for requirement in map(Requirement, metadata.requires(package) or []):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            with suppress(metadata.PackageNotFoundError):
                versions[requirement.name] = metadata.version(requirement.name)
    return versions
