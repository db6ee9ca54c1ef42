"""Run a paper's study: its figures, its tables, and a verdict on each of its claims."""

import argparse
import shlex
import sys
from pathlib import Path

from pettk.base import Findings
from pettk.cli.flags import add_format, add_options, keywords
from pettk.protocol.settings import Execution


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help="as in `pettk list studies`")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="as in `pettk describe STUDY`")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="where to write what it finds")
    parser.add_argument("--quick", action="store_true", help="run a small version, in a few minutes")
    parser.add_argument("--download", action="store_true", help="fetch public tables that PETTK_DATA lacks")
    add_format(parser)
    add_options(parser, Execution)


def run(arguments: argparse.Namespace) -> int:
    from pettk.cli.console import show
    from pettk.workflows.reproduce import claims_json, reproduce

    found = reproduce(
        shlex.join([arguments.study, *arguments.settings]),
        out=arguments.out,
        quick=arguments.quick,
        download=arguments.download,
        **keywords(arguments, Execution),
        progress=True,
    )
    if arguments.format == "json":
        print(claims_json(found.claims), end="")
    else:
        show(Findings(claims=found.claims))
    for note in found.notes:
        print(f"pettk: note: {note}", file=sys.stderr)
    print(f"wrote {arguments.out / 'study.md'}, with claims.json, the figures and the tables", file=sys.stderr)
    return int(found.failed)
