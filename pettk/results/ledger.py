"""The sign-off record: an entry for each release, and the privacy that they have spent together."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import Guarantee, InputError, Table
from pettk.base.files import behind_links, write_text
from pettk.base.guarantee import for_group
from pettk.base.seeds import digest
from pettk.data.raw import counted
from pettk.data.summary import GROUP

LEDGER_FORMAT = 1
_HASHES = ("source_sha256", "cells_sha256", "input_sha256")


def read_ledger(path: Path) -> list[dict[str, Any]]:
    """The entries so far. There are none if the file does not exist yet."""
    try:
        if not path.exists():
            return []
        stored = json.loads(path.read_bytes())
        if stored["format"] > LEDGER_FORMAT:
            raise InputError(f"{path} is of format {stored['format']}, which this pettk cannot extend; upgrade pettk")
        for number, entry in enumerate(entries := [*stored["entries"]], 1):
            _check_entry(entry, f"entry {number} of {path}")
        if path.stat().st_nlink > 1:
            raise InputError(f"{path} has a hard link, which would miss new entries; make that a symbolic link")
        if not os.access(path, os.W_OK):
            raise InputError(f"cannot write {path}, so a release could not be recorded; change its permissions")
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is not a record that pettk wrote, and is left as it is; name another --record"
        ) from None
    return entries


def _check_entry(entry: dict[str, Any], called: str) -> None:
    """Before anything is spent, since a total that left an entry out would be too low."""
    try:
        _total([entry])
        if not {entry["cells_sha256"], entry["input_sha256"]} - {None} or (entry["most_rows_per_person"] or 0) < 0:
            raise ValueError
        _hashes(entry)
    except KeyError as error:
        raise InputError(f"{called} lacks {error}, so no total can be given; restore it from a copy") from None
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{called} is damaged, so no total can be given; restore it from a copy") from None


def append_entry(path: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Add the entry, with the total that its table has now spent, and return that total."""
    from filelock import FileLock

    real = behind_links(path)
    try:
        # Beside the record, which is the one place that all who write it have in common.
        with FileLock(real.with_name(f".{real.name}.lock"), mode=0o666):
            entries = [*read_ledger(real), entry]
            entry["total"] = _table_total(entries)
            stored = {"format": LEDGER_FORMAT, "entries": entries}
            write_text(real, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")
    except OSError as error:
        raise InputError(f"cannot lock the record {path}: {error.strerror}; nothing was handed over") from None
    return entry["total"]


def cells_hash(table: Table) -> str:
    """The same for a table as it was read, whatever the order of the rows, or which column is the target."""
    table = table.with_target_column()
    hashes = (hashlib.sha256(np.sort(cells.astype(np.float64)).round(9).tobytes()) for cells in table.values.T)
    parts = [(one.name, one.categories, hashed.hexdigest()) for one, hashed in zip(table.columns, hashes, strict=True)]
    return digest(sorted(parts))


def _hashes(entry: dict[str, Any]) -> set[str]:
    return {entry[key] for key in _HASHES if entry.get(key)}


def _table_total(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """For the table of the last entry. Entries are of one table if a chain of equal hashes joins them."""
    known, size = _hashes(entries[-1]), 0
    while len(known) > size:
        size = len(known)
        known = known.union(*(_hashes(one) for one in entries if _hashes(one) & known))
    same = [one for one in entries if _hashes(one) & known]
    # An entry with no hash of its source's cells can be told from this table only if both came from files.
    older = [one for one in entries if not one.get("source_sha256") and not _hashes(one) & known]
    unsure = [one for one in older if not (one["input_sha256"] and entries[-1]["input_sha256"])]
    total = _total([*same, *unsure])
    if unsure:
        total["summary"] += f" That counts {counted(len(unsure), 'older release')} that may be of another table."
    if others := len(entries) - total["releases"]:
        whole = _total(entries)["epsilon"]
        spent = "has no bound" if whole is None else f"has spent up to ε={whole:.4g}"
        total["summary"] += (
            f" The record also has {counted(others, 'release')} of other tables; whoever is in them all {spent}."
        )
    return total


def _total(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """By basic composition, for one unit replaced. The unit is the person if any of the releases knew of people."""
    guarantees = [Guarantee(**entry["guarantee"]) for entry in entries]
    groups = [next((name for name, why in one["columns_left_out"].items() if why == GROUP), None) for one in entries]
    rows = [int(entry["most_rows_per_person"] or 0) for entry in entries]
    total: dict[str, Any] = {"releases": len(entries), "epsilon": None, "delta": None, "unit": None, "neighbours": None}
    of = f"{counted(len(entries), 'release')} of this table"
    if unbounded := sum(one.kind != "dp" or one.partial for one in guarantees):
        return total | {"summary": f"After {of}, no bound holds: {unbounded} had no DP guarantee for a whole row."}
    epsilon = delta = 0.0
    for group in set(groups):
        # A release that counted rows, or other people than this column's, may have counted each of their rows apart.
        most = max(1, *(count for count, other in zip(rows, groups, strict=True) if other == group))
        spent = [
            for_group(*one.for_replaced_row(), 1 if one.unit == "person" and other == group else most)
            for one, other in zip(guarantees, groups, strict=True)
        ]
        epsilon = max(epsilon, sum(part[0] for part in spent))
        delta = max(delta, min(1.0, sum(part[1] for part in spent)))
    unit = "person" if any(rows) else "row"
    summary = f"Total spent in {of}: ε={epsilon:.4g}, δ={delta:.2g}, for one {unit} replaced."
    if caveats := list(dict.fromkeys(caveat for one in guarantees for caveat in one.caveats)):
        summary += " The caveats of each release apply to it."
    found = {"epsilon": epsilon, "delta": delta, "unit": unit, "neighbours": "replace", "caveats": caveats}
    return total | found | {"summary": summary}
