"""Show a component's parameters, defaults, guarantee and source."""

import argparse
import json

from pettk.cli.flags import add_format
from pettk.components.catalogue import describe
from pettk.components.registry import SINGULAR


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="as `pettk list` shows it")
    add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    found = describe(arguments.name)
    if arguments.format == "json":
        print(json.dumps(found, indent=1))
        return 0
    from rich.table import Column, Table

    from pettk.cli.console import plain_console

    console = plain_console()
    for component in found:
        console.print(f"{component['name']} ({SINGULAR[component['kind']]}, from {component['package']})", style="bold")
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
    return 0
