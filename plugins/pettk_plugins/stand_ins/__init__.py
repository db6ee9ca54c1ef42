"""Stand-ins for the columns that a release leaves out: keys, names and contact details."""

from collections.abc import Collection, Sequence

from numpy.random import Generator

from pettk.api import hookimpl


@hookimpl
def pettk_stand_ins(
    name: str, examples: Sequence[str], real: Collection[str], count: int, fewest: int, rng: Generator
) -> list[str]:
    from pettk_plugins.stand_ins.making import Maker
    from pettk_plugins.stand_ins.sorts import sort_of

    return Maker(examples, real, count, fewest, rng).make(sort_of(name, examples, fewest))
