"""pettk's own records to JSON and raw arrays, and back. Unlike a pickle, reading one cannot run a stranger's code."""

import json
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import IO, Any

import numpy as np


class Unstorable(Exception):
    """A value is too large, or holds something other than arrays, plain data and pettk's dataclasses."""


def write(value: Any, file: IO[bytes], *, limit: int) -> None:
    """`limit` is the most bytes of arrays to write."""
    data = bytearray()
    tree = json.dumps(_flatten(value, data, limit)).encode()
    np.savez(file, tree=np.frombuffer(tree, np.uint8), data=np.frombuffer(data, np.uint8))


def read(file: IO[bytes]) -> Any:
    """The archive's checksums catch damage."""
    with np.load(file, allow_pickle=False) as archive:
        return _rebuild(json.loads(archive["tree"].tobytes()), archive["data"])


def _flatten(value: Any, data: bytearray, limit: int) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        if len(data) + value.nbytes > limit:
            raise Unstorable(f"more than {limit} bytes")
        data += bytes(-len(data) % 16)
        start = len(data)
        data += value.tobytes()
        return ["array", value.dtype.str, value.shape, start]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", [_flatten(item, data, limit) for item in value]]
    if isinstance(value, Mapping):
        return ["dict", [[_flatten(key, data, limit), _flatten(item, data, limit)] for key, item in value.items()]]
    if is_dataclass(value) and type(value).__module__.startswith("pettk."):
        content = {
            field.name: _flatten(getattr(value, field.name), data, limit) for field in fields(value) if field.init
        }
        return ["record", type(value).__module__, type(value).__name__, content]
    raise Unstorable(type(value).__name__)


def _rebuild(node: Any, data: Any) -> Any:
    match node:
        case ["array", dtype, shape, start]:
            return np.frombuffer(data, dtype, count=int(np.prod(shape)), offset=start).reshape(shape)
        case ["tuple", items]:
            return tuple(_rebuild(item, data) for item in items)
        case ["list", items]:
            return [_rebuild(item, data) for item in items]
        case ["dict", items]:
            return {_rebuild(key, data): _rebuild(item, data) for key, item in items}
        case ["record", module, name, content]:
            record = getattr(sys.modules[module], name)
            if not (isinstance(record, type) and is_dataclass(record) and record.__module__.startswith("pettk.")):
                raise TypeError(f"{module}.{name} is not a record")
            return record(**{key: _rebuild(item, data) for key, item in content.items()})
    return node
