"""Apply one PET to the whole table, and write the protected file."""

import argparse
from pathlib import Path

from pettk.base import InputError
from pettk.cli.flags import add_options, keywords, spec
from pettk.data.options import TableOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", required=True, metavar="FILE", help="the real table")
    add("--pet", required=True, nargs="+", action="append", metavar=("NAME", "KEY=VALUE"), help="one PET, one setting")
    add("--out", required=True, type=Path, metavar="FILE", help=".csv, .tsv, .parquet or .xlsx")
    add("--overwrite", action="store_true", help="replace the output and its side file if they exist")
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.report.terminal.console import print_warnings
    from pettk.workflows.protect import protect, side_file

    if len(arguments.pet) > 1:
        raise InputError("--pet is given more than once; protect applies one PET")
    protected = protect(
        arguments.data,
        pet=spec(arguments.pet[0]),
        out=arguments.out,
        overwrite=arguments.overwrite,
        **keywords(arguments, TableOptions),
    )
    print_warnings(protected.warnings)
    print(f"Wrote {arguments.out}, and {side_file(arguments.out).name} beside it.")
    print(f"PET: {protected.pet}")
    if protected.dropped:
        print("Left out:", ", ".join(f"{name!r} ({reason})" for name, reason in protected.dropped.items()))
    print(f"Guarantee: {protected.statement['summary']}")
    for sentence in filter(None, [protected.guarantee.note, *protected.guarantee.explained()]):
        print(f"  - {sentence}")
    return 0
