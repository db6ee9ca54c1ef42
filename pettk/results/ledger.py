"""The sign-off record: an entry for each release, and the privacy that they have spent together."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import Guarantee, InputError, Table
from pettk.base.files import write_text
from pettk.base.guarantee import for_group
from pettk.base.seeds import digest
from pettk.data.raw import counted
from pettk.data.rules.kinds import Sheet

LEDGER_FORMAT = 1


def read_ledger(path: Path) -> list[dict[str, Any]]:
    """The entries so far. There are none if the file does not exist yet."""
    try:
        if not path.exists():
            return []
        stored = json.loads(path.read_bytes())
        if stored["format"] > LEDGER_FORMAT:
            raise InputError(f"{path} is of format {stored['format']}, which this pettk cannot extend; upgrade pettk")
        for entry in stored["entries"]:
            _same_table(entry, entry)
            Guarantee(**entry["guarantee"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is not a record that pettk wrote, and is left as it is; name another --record"
        ) from None
    return stored["entries"]


def append_entry(path: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Add the entry, with the total that its table has now spent, and return that total."""
    from filelock import FileLock

    # Two releases at once must not each leave the other out.
    with FileLock(Path(tempfile.gettempdir(), f"pettk-{digest(str(path.resolve()))[:32]}.lock")):
        entries = [*read_ledger(path), entry]
        same = [one for one in entries if _same_table(one, entry)]
        entry["total"] = total = _total(same)
        if others := len(entries) - len(same):
            total["summary"] += (
                f" The record also has {counted(others, 'release')} of other tables; "
                "whoever is in those too has spent more."
            )
        write_text(path, json.dumps({"format": LEDGER_FORMAT, "entries": entries}, indent=1, ensure_ascii=False) + "\n")
    return total


def cells_hash(table: Table) -> str:
    """The same for the same cells, whatever the file's format, the order of the rows, or which column is the target."""
    sheet = Sheet.of(table)
    parts = [
        (name, column.categories, hashlib.sha256(np.sort(sheet.values[name]).round(9).tobytes()).hexdigest())
        for name, column in sheet.columns.items()
    ]
    return digest(sorted(parts))


def _same_table(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return any(one[key] and one[key] == other[key] for key in ("cells_sha256", "input_sha256"))


def _total(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """By basic composition, for one unit replaced. The unit is the person if any of the releases knew of people."""
    guarantees = [Guarantee(**entry["guarantee"]) for entry in entries]
    total: dict[str, Any] = {"releases": len(entries), "epsilon": None, "delta": None, "unit": None, "neighbours": None}
    of = f"{counted(len(entries), 'release')} of this table"
    if unbounded := sum(one.kind != "dp" or one.partial for one in guarantees):
        return total | {"summary": f"After {of}, no bound holds: {unbounded} had no DP guarantee for a whole row."}
    most = max(entry["most_rows_per_person"] or 0 for entry in entries)
    spent = [for_group(*one.for_replaced_row(), max(most, 1) if one.unit == "row" else 1) for one in guarantees]
    epsilon, delta = sum(part[0] for part in spent), min(1.0, sum(part[1] for part in spent))
    unit = "person" if most else "row"
    summary = f"Total spent in {of}: ε={epsilon:.4g}, δ={delta:.2g}, for one {unit} replaced."
    if caveats := list(dict.fromkeys(caveat for one in guarantees for caveat in one.caveats)):
        summary += " The caveats of each release apply to it."
    found = {"epsilon": epsilon, "delta": delta, "unit": unit, "neighbours": "replace", "caveats": caveats}
    return total | found | {"summary": summary}
