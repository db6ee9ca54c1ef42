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
    from pettk.cli.console import show

    found = list_components(arguments.kind)
    if arguments.format == "json":
        print(json.dumps(found, indent=1))
    else:
        show(found)
    return 0
