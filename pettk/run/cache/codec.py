"""pettk's own records to JSON and raw arrays, and back. Unlike a pickle, reading one cannot run a stranger's code."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import IO, Any

import numpy as np


class Unstorable(Exception):
    """A value is too large, or holds something other than arrays, plain data and pettk's dataclasses."""


def write(
    value: Any,
    file: IO[bytes],
    *,
    limit: int,
    homes: Sequence[str] = ("pettk",),
    vet: Callable[[Any], Any] | None = None,
) -> None:
    """`limit` is the most bytes of arrays. Records come from the packages `homes`, and pass through `vet`."""
    data = bytearray()
    tree = json.dumps(_flatten(value, data, limit, homes, vet)).encode()
    np.savez(file, tree=np.frombuffer(tree, np.uint8), data=np.frombuffer(data, np.uint8))


def read(file: IO[bytes], homes: Sequence[str] = ("pettk",)) -> Any:
    """The archive's checksums catch damage."""
    with np.load(file, allow_pickle=False) as archive:
        return _rebuild(json.loads(archive["tree"].tobytes()), archive["data"], homes)


def _flatten(value: Any, data: bytearray, limit: int, homes: Sequence[str], vet: Any) -> Any:
    flatten = partial(_flatten, data=data, limit=limit, homes=homes, vet=vet)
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
        return ["tuple" if isinstance(value, tuple) else "list", [flatten(item) for item in value]]
    if isinstance(value, Mapping):
        return ["dict", [[flatten(key), flatten(item)] for key, item in value.items()]]
    if is_dataclass(value) and _within(type(value).__module__, homes):
        value = vet(value) if vet else value
        content = {field.name: flatten(getattr(value, field.name)) for field in fields(value) if field.init}
        return ["record", type(value).__module__, type(value).__name__, content]
    raise Unstorable(f"a {type(value).__name__}")


def _within(module: str, homes: Sequence[str]) -> bool:
    return not module.endswith("__main__") and any(f"{module}.".startswith(f"{home}.") for home in homes)


def _rebuild(node: Any, data: Any, homes: Sequence[str]) -> Any:
    match node:
        case ["array", dtype, shape, start]:
            return np.frombuffer(data, dtype, count=int(np.prod(shape)), offset=start).reshape(shape)
        case ["tuple", items]:
            return tuple(_rebuild(item, data, homes) for item in items)
        case ["list", items]:
            return [_rebuild(item, data, homes) for item in items]
        case ["dict", items]:
            return {_rebuild(key, data, homes): _rebuild(item, data, homes) for key, item in items}
        case ["record", module, name, content]:
            record = _within(module, homes) and getattr(import_module(module), name)
            if not (isinstance(record, type) and is_dataclass(record) and _within(record.__module__, homes)):
                raise TypeError(f"{module}.{name} is not a record")
            return record(**{key: _rebuild(item, data, homes) for key, item in content.items()})
    return node
