"""Files and DataFrames to Tables, and back."""

from typing import Any

from pettk.base import Table
from pettk.data.options import TableOptions


def read_table(source: Any, *, target: str | None = None, **options: Any) -> Table:
    """A file or a DataFrame, read as `pettk.evaluate` reads it, with the same table options."""
    from pettk.data.loading import load_table  # The readers are slow to import, and every plugin imports this.

    return load_table(source, TableOptions(target=target, **options)).table
