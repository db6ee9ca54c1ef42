"""The whole table, made ready for the one PET whose output will be handed over."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pettk.base import PET, Budget, Guarantee, InputError
from pettk.base.seeds import secure_generator
from pettk.base.tasks import why_not
from pettk.data.loading import Loaded, load_table
from pettk.data.options import TableOptions
from pettk.data.sources import load_data
from pettk.protocol.domains import DELTA, with_private_domains


def prepare(data: Any, options: TableOptions, pet: PET, find_domain: float | None = None) -> tuple[Loaded, PET]:
    """The table at full precision, and the PET with what is left of its ε once the domains have been found."""
    if pet.baseline:
        raise InputError(f"{pet.name} protects nothing, so it would give away your real rows; choose another PET")
    loaded = load_whole(data, options)
    if reason := why_not(pet, loaded.table.task):
        raise InputError(f"{reason}; choose another PET or another --target")
    pet.check(loaded.table)
    if find_domain is None:
        return loaded, pet
    dial, whole = pet.privacy_dial(), pet.guarantee(loaded.table)
    if not (
        whole.epsilon and dial and dial.safer == "lower" and math.isclose(pet.params[dial.parameter], whole.epsilon)
    ):
        raise InputError(f"--find-domain spends a part of a PET's ε, and {pet.label} has none to share; leave it out")
    spent = Budget(find_domain * whole.epsilon, DELTA)
    table = with_private_domains(loaded.table, spent.epsilon, whole.unit, secure_generator())
    style = replace(loaded.style, affixes={}, mark=loaded.options.decimal or ".")
    found = replace(loaded, table=table, style=style, spent=spent, caveats=("kinds-from-data",))
    if isinstance(loaded.options.bins, int):
        found = replace(found, caveats=(*found.caveats, "bounds-from-data"))
    return found, replace(pet, **{dial.parameter: whole.epsilon - spent.epsilon})


def load_whole(data: Any, options: TableOptions) -> Loaded:
    """Unlike `evaluate`, this has no default table."""
    if data is None:
        raise InputError("give the data to protect: a file, a DataFrame or the name of a data set")
    is_file = isinstance(data, os.PathLike) or (isinstance(data, str) and Path(data).is_file())
    loaded = load_table(data, options, exact=True) if is_file or hasattr(data, "iloc") else load_data(data, options)[0]
    return replace(loaded, table=loaded.table.narrowed())


def published(guarantee: Guarantee, loaded: Loaded) -> Guarantee:
    """With the caveats and the costs that come from the table and from publishing, which a PET cannot know of."""
    guarantee = loaded.qualified(guarantee)
    if guarantee.epsilon is None or guarantee.delta is None:
        return guarantee
    if loaded.swayed:
        raise InputError(f"no DP guarantee can hold while one row decides how others are read: {loaded.swayed[0]}")
    if spent := loaded.spent.epsilon:
        note = f"Of this ε, {spent:.4g} went to finding bounds and categories. {guarantee.note or ''}".strip()
        total = round(guarantee.epsilon + spent, 12)
        guarantee = replace(guarantee, epsilon=total, delta=guarantee.delta + loaded.spent.delta, note=note)
    return guarantee.with_caveats(*["floating-point-noise"] * (not guarantee.exact))
