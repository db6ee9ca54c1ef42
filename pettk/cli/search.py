"""Find each PET's best setting, and confirm the winner on fresh splits."""

import argparse

from pettk.cli.running import add_run_arguments, run_with
from pettk.protocol.settings import SearchSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser, SearchSettings)


def run(arguments: argparse.Namespace) -> int:
    from pettk.workflows.search import preview_search, search

    return run_with(arguments, SearchSettings, search, preview_search)
