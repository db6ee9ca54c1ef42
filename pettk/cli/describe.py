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
    from pettk.cli.console import show

    found = describe(arguments.name)
    if arguments.format == "json":
        print(json.dumps(found, indent=1))
    else:
        show([one | {"kind": SINGULAR[one["kind"]]} for one in found])
    return 0
