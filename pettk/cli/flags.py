"""Declared options as flags, and back."""

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from pettk.base.options import Options, flag
from pettk.protocol.settings import SPECS


def add_options(parser: argparse.ArgumentParser, kind: type[Options]) -> None:
    add = parser.add_argument_group(None, kind.__doc__).add_argument
    for declared in fields(kind):
        name, default, doc, metavar = declared.name, declared.default, *map(declared.metadata.get, ("doc", "metavar"))
        if metavar == SPECS:
            add(flag(name[:-1]), dest=name, nargs="+", action="append", metavar=tuple(SPECS.split()), help=doc)
        elif metavar and metavar.endswith("..."):
            add(flag(name), dest=name, action="append", metavar=metavar.rstrip("."), help=f"{doc}; may be repeated")
        elif isinstance(default, bool):
            add(flag("no_" * default + name), dest=name, action="store_const", const=not default, help=doc)
        else:
            add(flag(name), metavar=metavar, help=doc if default is None else f"{doc} (default: {default})")


def add_format(parser: argparse.ArgumentParser, *more: str) -> None:
    parser.add_argument("--format", choices=("table", "json", *more), default="table", help="of the standard output")


def keywords(arguments: argparse.Namespace, *kinds: type[Options]) -> dict[str, Any]:
    """The options that were given."""
    given = {f: value for kind in kinds for f in fields(kind) if (value := getattr(arguments, f.name)) is not None}
    return {f.name: [*map(spec, value)] if f.metadata["metavar"] == SPECS else value for f, value in given.items()}


def spec(words: Sequence[str]) -> str:
    """The words after a flag as one spec. The whole spec may also come quoted, as one word."""
    return " ".join([words[0], *map(shlex.quote, words[1:])])
