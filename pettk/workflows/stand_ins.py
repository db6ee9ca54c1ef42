"""`--fake`: a release with stand-ins in the columns that were set aside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from pettk.base import Column, InputError, Table
from pettk.base.format import Description
from pettk.base.seeds import secure_generator
from pettk.components.registry import registry
from pettk.data.loading import Loaded
from pettk.data.options import TableOptions
from pettk.data.quorum import MANY, Quorum
from pettk.data.raw import NESTED, Raw
from pettk.data.reader import Style
from pettk.protocol.recipe import Made

_ALL = ("all",)
_FROM_THE_ROWS = (
    "The stand-ins have the pattern and length that many rows have, and avoid the real keys. Like the columns' "
    "formats, these are taken as public."
)


def setting_aside(options: TableOptions, asked: Sequence[str] | None) -> TableOptions:
    """A column that is to be faked reaches no PET."""
    return options if asked in (None, _ALL) else replace(options, drop=(*(options.drop or ()), *(asked or ())))


def to_fake(loaded: Loaded, asked: Sequence[str] | None) -> list[str]:
    """The columns to fill. One that was named in `--keep` is refused if all its values are rare."""
    real, raw = loaded.table, loaded.raw
    for column, cells in zip(real.columns, real.values.T, strict=True):
        kept = column.name in (loaded.options.keep or ()) and column.categories and not column.declared
        if kept and real.holders(cells, len(column.categories)).max() < real.rare_below:
            raise InputError(
                f"fewer than {real.rare_below} people hold each value of {column.name!r}, so it would come out empty; "
                "name it in --fake in place of --keep, to fill it with stand-ins"
            )
    if not asked:
        return []
    if raw is None:
        raise InputError("--fake needs the source's own cells; give a file or a DataFrame")
    named = loaded.summary.dropped if asked == _ALL else {*map(raw.require, asked)}
    return [name for name in raw.names if name in named]


def saying_so(made: Made, names: Sequence[str]) -> Made:
    """With what the side file says of the stand-ins."""
    guarantee = made.guarantee.with_caveats(*[_FROM_THE_ROWS] * (made.guarantee.kind == "dp"))
    return replace(made, guarantee=guarantee, stated={**made.stated, "stand_ins": list(names)})


def with_stand_ins(
    release: Table, style: Style, loaded: Loaded, names: Sequence[str], keys: Sequence[str] = ()
) -> tuple[Table, Style]:
    """With a categorical column for each name. Where a release links rows, what is a person's own stays the same.

    Those in `keys` get fresh keys, whatever their names suggest.
    """
    rng, persons, raw = secure_generator(), loaded.table.persons, cast(Raw, loaded.raw)
    columns, values = [], []
    for name in names:
        cells = raw.cells(name).as_words()
        words = np.array(["" if word == NESTED else word for word in cells.words], dtype=object)
        filled = words[cells.codes[loaded.row_numbers]] != ""
        codes, holders = cells.codes[loaded.row_numbers][filled], persons[filled]
        _, firsts, whose = np.unique(holders, return_index=True, return_inverse=True)
        own = release.people is not None and 2 * np.unique(whose[codes != codes[firsts][whose]]).size <= len(firsts)
        places = release.persons if own else np.arange(len(release))
        given = {"examples": words[codes[firsts]].tolist(), "real": {*words} - {""}, "count": int(places.max()) + 1}
        made = registry().ask(
            "pettk_stand_ins",
            name="id" if name in keys else name,
            fewest=max(release.rare_below, MANY),
            rng=rng,
            **given,
        )
        categories, drawn = np.unique(np.array(made, dtype=object), return_inverse=True)
        columns.append(Column(name=name, kind="categorical", categories=tuple(categories)))
        # A column that nearly everyone leaves empty stays so.
        values.append(np.where(Quorum(len(persons), persons).reached(filled), rng.permutation(drawn)[places], np.nan))
    release = replace(release, columns=(*release.columns, *columns), values=np.column_stack([release.values, *values]))
    # Keys that are numbers are written as themselves in any case.
    described = {one.name: Description(key=True) for one in columns if not "".join(one.categories).isdecimal()}
    return in_places(release, replace(style, descriptions={**style.descriptions, **described}), loaded)


def in_places(release: Table, style: Style, loaded: Loaded) -> tuple[Table, Style]:
    """To write each of its columns where the source has it. A column of keys takes the place of numbered people."""
    names = release.with_target_column().names
    order = tuple(name for name in (loaded.raw.names if loaded.raw else names) if name in names)
    return replace(release, person=None) if release.person in names else release, replace(style, order=order)
