"""Records as the dicts, lists and scalars of JSON."""

import json
import math
import os
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any


def plain_parameter(value: Any) -> Any:
    """Any parameter as JSON that is the same in every process, so no address in memory."""
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [plain_parameter(item) for item in value]
    text = os.fspath(value) if isinstance(value, Path) else repr(value)
    return getattr(value, "__qualname__", type(value).__name__) if " at 0x" in text else text


def plain(value: Any) -> Any:
    """Records as the dicts and lists of JSON. Fields that do not take part in comparisons are left out."""
    if is_dataclass(value):
        # A record's own fields say what it is, so they come before those that it inherits.
        stored = sorted(fields(value), key=lambda one: one.name not in vars(type(value)).get("__annotations__", ()))
        return {one.name: plain(getattr(value, one.name)) for one in stored if one.compare}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value


class Plain:
    """A record that a command prints as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """The record as plain dicts and lists."""
        return plain(self)

    def to_json(self) -> str:
        """Strict JSON, as `--format json` prints it."""
        return json.dumps(self.to_dict(), indent=1, allow_nan=False)
