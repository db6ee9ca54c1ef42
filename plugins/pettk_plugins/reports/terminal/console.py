"""What all terminal output shares."""

import textwrap

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from pettk.api import Estimate

FIGURE_WIDTH = 13


def say(console: Console, text: str, style: str = "", indent: str = "") -> None:
    lines = textwrap.fill(text, console.width, subsequent_indent=indent, break_on_hyphens=False)
    console.print(lines, style=style)


def heading(console: Console, title: str, style: str = "") -> None:
    console.print()
    say(console, title, style or "bold")


def plain_table(*headers: str | Column) -> Table:
    columns = [Column(header, overflow="fold") if isinstance(header, str) else header for header in headers]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))


def figure_column(header: str, width: int = FIGURE_WIDTH) -> Column:
    return Column(textwrap.fill(header, width), justify="right", no_wrap=True)


def _number(value: float, places: int) -> str:
    return f"{value:z.{places}f}" if abs(value) < 10 else f"{value:.4g}"


def with_margin(figure: Estimate | float | str | None) -> Text:
    """The margin is the longer side of the interval."""
    if isinstance(figure, str):
        return Text(figure)
    if not isinstance(figure, Estimate):
        return Text("" if figure is None else _number(figure, 3))
    margin = max(figure.high - figure.value, figure.value - figure.low)
    return Text.assemble(_number(figure.value, 3), ("±" + _number(margin, 3).removeprefix("0"), "dim"))
