"""What the commands print with."""

import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console

from pettk.components.registry import registry


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"pettk: warning: {warning}", file=sys.stderr)


def plain_console() -> Console:
    # Users' text is never markup.
    return Console(markup=False, highlight=False, emoji=False)


def show(found: Any, *, verbose: bool = False) -> None:
    """Results, an audit or a preview, in words and tables."""
    registry().ask("pettk_print", found=found, console=plain_console(), verbose=verbose)
