"""The δ of an (ε, δ) guarantee: its default, and the most that a table allows."""

import numpy as np

from pettk.base import InputError, Table


def count_people(table: Table) -> int:
    """How many units a guarantee counts: the people, or the rows where the table names none.

    With people, their number is public and that of their rows is not.
    """
    return len(table) if table.people is None else len(np.unique(table.people))


def default_delta(table: Table) -> float:
    return min(1e-5, 0.1 / max(count_people(table), 1))


def check_delta(pet: str, delta: float | None, table: Table) -> None:
    if delta is not None and delta * (people := count_people(table)) >= 1:
        raise InputError(
            f"{pet}: delta={delta:g} would allow whole rows to be published; "
            f"give a delta below 1/{people}, or leave it out"
        )
