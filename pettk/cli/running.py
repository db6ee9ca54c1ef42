"""What `evaluate`, `search` and `audit` share on the command line: a plan, a run, and where its results go."""

import argparse
import itertools
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pettk.base import InputError
from pettk.base.errors import without_password
from pettk.cli.flags import add_format, add_options, keywords
from pettk.data.options import TableOptions
from pettk.protocol.settings import Settings

if TYPE_CHECKING:
    from pettk.report.results import Results


def add_run_arguments(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    add = parser.add_argument
    add(
        "--data",
        metavar="FILE_OR_NAME",
        help="a file, a folder of tables, a database URL or a data set (default: a bundled table)",
    )
    add_out(parser)
    add("--dry-run", action="store_true", help="show the plan, its time and its memory, and stop")
    add("--verbose", action="store_true", help="print every figure, caveat and note")
    add_format(parser, "csv")
    add_options(parser, settings)
    add_options(parser, TableOptions)


def add_out(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="write results.json, results.csv and report.html there"
    )


def run_with(
    arguments: argparse.Namespace, settings: type[Settings], work: Callable[..., "Results"], preview: Callable[..., Any]
) -> int:
    from pettk.cli.console import print_warnings, show
    from pettk.workflows.evaluate import Interrupted

    options = keywords(arguments, settings, TableOptions)
    if arguments.dry_run:
        if arguments.format == "csv":
            raise InputError("--dry-run has no CSV form; use --format table or json")
        plan = preview(arguments.data, **options)
        print_warnings(plan.data.warnings)
        print(plan.to_json()) if arguments.format == "json" else show(plan)
        return 0
    check_folder(arguments.out, arguments.data)
    try:
        results = work(arguments.data, **options, progress=True)
    except Interrupted as stopped:
        results = stopped.results
    print_warnings(results.data.warnings)
    results = saved(results, arguments)
    if arguments.format == "table":
        show(results, verbose=arguments.verbose)
    else:
        print(results.to_json() if arguments.format == "json" else results.to_csv().rstrip("\r\n"))
    if results.run.stopped and options.get("cache", True):
        print("pettk: what was finished is cached; the same command goes on from there", file=sys.stderr)
    if results.run.stopped == "interrupted":
        raise KeyboardInterrupt
    return int(results.failed)


def saved(results: "Results", arguments: argparse.Namespace) -> "Results":
    """With the command that made them, and written to --out if that is given."""
    from pettk.report.results import saved_in
    from pettk.results.advice import shell_line

    results = replace(
        results, run=replace(results.run, command=shell_line(["pettk", *map(without_password, arguments.words)]))
    )
    if arguments.out:
        results = saved_in(results, arguments.out)
        results.save(arguments.out)
        print(f"pettk: wrote results.json, results.csv and report.html in {arguments.out}", file=sys.stderr)
    return results


def check_folder(folder: Path | None, *inputs: str | None) -> None:
    """Before the run, so that neither its results nor its data are lost."""
    if folder is None:
        return
    for name, data in itertools.product(("results.json", "results.csv"), filter(None, inputs)):
        if (folder / name).exists() and Path(data).exists() and Path(data).samefile(folder / name):
            raise InputError(f"--out {folder} would overwrite the data in {name}; name another folder")
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to --out {folder}: {existing} is not a folder that you can write in")
