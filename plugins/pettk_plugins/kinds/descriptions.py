"""What reading a column adds to what its file says about it."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from pettk.api import Description
from pettk.api.cells import CLEAR, MANY, Cells, Declaration, Feature, Numbers
from pettk_plugins.kinds.conventions import Conventions

_OFFSET = re.compile(r"(?<=\d)([+-]\d\d):?(\d\d)$")


def described(feature: Feature, cells: Cells, conventions: Conventions, declared: Declaration) -> Description:
    column, said = feature.column, feature.description
    if not column.numeric:
        return replace(said, public=declared.categories or ())
    # The label of a number is as private as that of a category, and no list of categories decides for it.
    least = max(conventions.options.rare_below, MANY)
    held = {word: np.where(feature.values == code, 0, 1) for word, code in said.codes.items()}
    public = tuple(word for word, rows in held.items() if conventions.quorum.holders(rows, 2)[0] >= least)
    said = replace(said, public=public, unit="#".join(feature.affixes) if any(feature.affixes) else said.unit)
    if column.date_format and column.date_format.endswith("Z") and said.zone is None:
        offsets = Counter(
            match and f"{match[1]}:{match[2]}" for match in map(_OFFSET.search, cells.as_words().sample(200))
        )
        return replace(said, zone=next((zone for zone, n in offsets.items() if n > CLEAR * offsets.total()), None))
    if column.integer and not column.date_format and conventions.raw.delimiter and _pointed(cells):
        return replace(said, dtype="float64")
    return said


def _pointed(cells: Cells) -> bool:
    """Whether whole numbers are written as 5000.0, which a recipient's program reads as another type than 5000."""
    if isinstance(cells, Numbers):
        return cells.pointed
    sample = [word for word in cells.sample(200) if word[-1].isdigit()]
    return 2 * sum(word[-2:] in (".0", ",0") or word[-3:] in (".00", ",00") for word in sample) > len(sample)
