"""Rebuild the HTML report from a results.json."""

import argparse
import sys
from pathlib import Path

from pettk.base import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, metavar="RESULTS_JSON", help="as `pettk evaluate --out` wrote it")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the HTML file to write")


def run(arguments: argparse.Namespace) -> int:
    from pettk.cli.console import print_warnings
    from pettk.report.results import Results

    results = Results.load(arguments.results)
    if arguments.out.exists() and arguments.out.samefile(arguments.results):
        raise InputError(f"--out {arguments.out} would overwrite the results; name another file")
    results.save_report(arguments.out)
    print_warnings(results.outdated())
    print(f"wrote {arguments.out}", file=sys.stderr)
    return 0
