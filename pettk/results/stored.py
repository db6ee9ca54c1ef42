"""Reading the `results.json` of this or any earlier release."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pettk.base import Dial, InputError
from pettk.results.records import FORMAT, Record

R = TypeVar("R", bound=Record)


def read_results(kind: type[R], path: str | os.PathLike[str]) -> R:
    from pydantic import TypeAdapter, ValidationError

    try:
        stored = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    version = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not a pettk results file: it states no format")
    if version > FORMAT:
        raise InputError(f"{path} is of format {version} and this pettk reads up to {FORMAT}; upgrade pettk")
    try:
        return _migrated(TypeAdapter(kind).validate_python(stored))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise InputError(f"{path} is not a pettk results file: {problem}") from None


def _migrated(results: R) -> R:
    """The first release stored no date, and no dials. Its PETs had these two."""
    if results.run.date is not None:
        return results
    dials = Dial("epsilon", "lower", (0.01, 1000), "ε"), Dial("k", "higher", (2, 500))
    cells = (
        replace(cell, dial=cell.dial or next((dial for dial in dials if dial.parameter in cell.pet_params), None))
        for cell in results.cells
    )
    return replace(results, cells=tuple(cells))
