"""What the commands print with."""

import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console

from pettk.components.registry import registry


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"pettk: warning: {warning}", file=sys.stderr)


def show(found: Any, *, verbose: bool = False) -> None:
    """What a command found, in words and tables. Users' text is never markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    registry().ask("pettk_print", found=found, console=console, verbose=verbose)
