"""What `pettk list` and `pettk describe` print."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from rich.console import Console
from rich.table import Column, Table

Described: TypeAlias = Sequence[Mapping[str, Any]]


def print_listing(console: Console, found: Mapping[str, Described]) -> None:
    width = max((len(component["name"]) for components in found.values() for component in components), default=0)
    for kind, components in found.items():
        table = Table(Column(kind, style="cyan", no_wrap=True, min_width=width), "", box=None, pad_edge=False)
        for component in components:
            origin = "" if component["package"] == "pettk" else f" (from {component['package']})"
            table.add_row(component["name"], component["summary"] + origin)
        console.print(table, "")
    console.print("`pettk describe NAME` gives a component's parameters.")


def print_descriptions(console: Console, found: Described) -> None:
    for component in found:
        console.print(f"{component['name']} ({component['kind']}, from {component['package']})", style="bold")
        for paragraph in (component["summary"], *component["details"]):
            console.print(paragraph, end="\n\n")
        for fact, value in component["facts"].items():
            console.print(f"{fact}: {value}")
        if component["parameters"]:
            table = Table(Column("parameter", style="cyan", no_wrap=True), "default", "", box=None, pad_edge=False)
            for parameter in component["parameters"]:
                default = "(required)" if parameter["default"] is None else parameter["default"]
                table.add_row(parameter["name"], default, f"{parameter['help']} [{parameter['takes']}]".strip())
            console.print("", table)
