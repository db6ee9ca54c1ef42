"""Compare PETs on a table: utility, risk, and a recommendation."""

import argparse

from pettk.cli.running import add_run_arguments, run_with
from pettk.protocol.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser, Settings)


def run(arguments: argparse.Namespace) -> int:
    from pettk.workflows.evaluate import evaluate, preview

    return run_with(arguments, Settings, evaluate, preview)
