"""The side file: what may be said of a protected table or model to those who receive it."""

import datetime
import json
import textwrap
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pettk.base import PET, Guarantee, InputError, Step, Table
from pettk.base.files import sha256
from pettk.base.jsonable import plain, plain_parameter

STATEMENT_FORMAT = 1


def side_file(out: Path) -> Path:
    return out.with_name(out.name + ".json")


def note_file(out: Path) -> Path:
    return out.with_name(out.name + ".txt")


def note_text(out: Path, stated: Mapping[str, Any]) -> str:
    """The side file's `note`, for a person to read."""
    made = f"It was made on {stated['date']} by pettk {stated['pettk']}, with {stated['pet']}"
    paragraphs = [f"About {out.name}", f"{made}. Its protection: {stated['summary']}.", *stated["note"]]
    return "\n\n".join(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs) + "\n"


def stated_guarantee(out: Path) -> Guarantee | None:
    """What the side file of `out` states, or None if it has none. Raise `InputError` if that cannot be relied on."""
    from pydantic import TypeAdapter

    if not (side := side_file(out)).is_file():
        return None
    try:
        stated = json.loads(side.read_bytes())
        guarantee, written = TypeAdapter(Guarantee).validate_python(stated["guarantee"]), stated.get("sha256")
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{side.name} is not a side file that pettk can read") from None
    if written not in (None, sha256(out)):
        raise InputError(f"{out.name} has changed since {side.name} was written")
    return guarantee


def statement(
    pet: PET,
    guarantee: Guarantee,
    table: Table,
    output: Path | None = None,
    steps: Sequence[Step] | None = None,
    more: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Nothing here is computed from the real rows, but for what the guarantee states and the steps add in `more`."""
    stated = {
        "format": STATEMENT_FORMAT,
        "pettk": version("pettk"),
        "date": datetime.date.today().isoformat(),
        "sha256": output and sha256(output),
        "pet": pet.name,
        "pet_params": {key: plain_parameter(value) for key, value in pet.params.items()},
        "steps": None if steps is None else [step.label for step in steps],
        "guarantee": plain(guarantee),
        "summary": guarantee.in_full if guarantee.kind != "none" else "no formal guarantee",
        "caveats": guarantee.explained(),
        "target": table.target or None,
    }
    if guarantee.kind == "k-anonymity":
        stated |= {"quasi_identifiers": list(table.identifying), "sensitive": table.sensitive or table.target or None}
    return stated | dict(more or {})
