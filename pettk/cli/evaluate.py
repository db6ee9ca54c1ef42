"""Compare PETs on a table: utility, risk, and a recommendation."""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from pettk.base import InputError
from pettk.cli.flags import add_format, add_options, keywords
from pettk.data.options import TableOptions
from pettk.protocol.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", metavar="FILE_OR_NAME", help="a file, or a data set (default: a bundled table)")
    add("--out", type=Path, metavar="FOLDER", help="write results.json, results.csv and report.html there")
    add("--dry-run", action="store_true", help="show the plan and what is cached, and stop")
    add_format(parser, "csv")
    add_options(parser, Settings)
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.report.terminal.console import print_warnings
    from pettk.report.terminal.results import print_preview, print_results
    from pettk.workflows.evaluate import Interrupted, evaluate, preview

    options = keywords(arguments, Settings, TableOptions)
    if arguments.dry_run:
        if arguments.format == "csv":
            raise InputError("--dry-run has no CSV form; use --format table or json")
        plan = preview(arguments.data, **options)
        print_warnings(plan.data.warnings)
        if arguments.format == "json":
            print(plan.to_json())
        else:
            print_preview(plan)
        return 0
    if arguments.out:
        _check_folder(arguments.out, arguments.data)
    try:
        results = evaluate(arguments.data, **options, progress=True)
    except Interrupted as stopped:
        if arguments.format == "table" and stopped.results.cells:
            print_results(stopped.results)
        if options.get("cache", True):
            print("pettk: what was finished is cached; the same command goes on from there", file=sys.stderr)
        raise
    results = replace(results, run=replace(results.run, command=shlex.join(["pettk", *arguments.words])))
    print_warnings(results.data.warnings)
    if arguments.out:
        results.save(arguments.out)
        print(f"pettk: wrote results.json, results.csv and report.html in {arguments.out}", file=sys.stderr)
    if arguments.format == "table":
        print_results(results)
    else:
        print(results.to_json() if arguments.format == "json" else results.to_csv().rstrip("\r\n"))
    return int(results.failed)


def _check_folder(folder: Path, data: str | None) -> None:
    """Before the run, so that neither its results nor its data are lost."""
    for name in ("results.json", "results.csv"):
        if data and (folder / name).exists() and Path(data).exists() and Path(data).samefile(folder / name):
            raise InputError(f"--out {folder} would overwrite the data in {name}; name another folder")
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to --out {folder}: {existing} is not a folder that you can write in")
