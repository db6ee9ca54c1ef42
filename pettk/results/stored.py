"""Reading the `results.json` of this or any earlier release."""

import json
import os
from pathlib import Path
from typing import TypeVar

from pettk.base import InputError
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
        return TypeAdapter(kind).validate_python(stored)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise InputError(f"{path} is not a pettk results file: {problem}") from None
