"""Files and DataFrames to Tables, and back."""

from typing import Any

from pettk.base import Bools, Table
from pettk.data.options import TableOptions


def read_table(source: Any, *, target: str | None = None, **options: Any) -> Table:
    """A file or a DataFrame, read as `pettk.evaluate` reads it, with the same table options."""
    from pettk.data.loading import load_table  # The readers are slow to import, and every plugin imports this.

    return load_table(source, TableOptions(target=target, **options)).table


def broken_rules(real: Table, *tables: Table) -> dict[str, list[Bools]]:
    """For each rule that is declared for `real` or that its rows obey, in words: which rows of each table break it."""
    from pettk.data.rules.finding import rows_that_break, rules_of

    return {rule.words: [rows_that_break(rule, table) for table in tables] for rule in rules_of(real)}
