"""What `pettk reproduce` prints."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table

from pettk.api import Claim


def print_claims(console: Console, claims: Sequence[Claim]) -> None:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for claim in claims:
        table.add_row(claim.verdict, f"{claim.claim}\n{claim.measured}\n")
    console.print(table, width=min(console.width, 120))
