"""List the installed components."""

import argparse
import json

from pettk.cli.flags import add_format
from pettk.components.catalogue import list_components
from pettk.components.registry import BASES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help=" ".join(BASES))
    add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    found = list_components(arguments.kind)
    if arguments.format == "json":
        print(json.dumps(found, indent=1))
        return 0
    from rich.table import Column, Table

    from pettk.cli.console import plain_console

    console = plain_console()
    width = max((len(component["name"]) for components in found.values() for component in components), default=0)
    for kind, components in found.items():
        table = Table(Column(kind, style="cyan", no_wrap=True, min_width=width), "", box=None, pad_edge=False)
        for component in components:
            origin = "" if component["package"] == "pettk" else f" (from {component['package']})"
            table.add_row(component["name"], component["summary"] + origin)
        console.print(table, "")
    console.print("`pettk describe NAME` gives a component's parameters.")
    return 0
