"""Where rows belong to people, risk is for a person."""

import numpy as np

from pettk.base import Bools, Table
from pettk.protocol.rounds import Rounds, duplicates


def one_round(table: Table, members: Bools, seed: int) -> Rounds:
    """A split that the user made. A person who has rows on both sides counts once on each."""
    people = np.unique(2 * table.persons + members, return_inverse=True)[1]
    grouped = bool(people.max() + 1 < len(table))
    return Rounds(members[None], np.zeros(1, dtype=np.int64), people if grouped else duplicates(table), seed, grouped)
