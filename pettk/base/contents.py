"""What a model's file holds, read from the model as pickle would store it."""

import inspect
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pettk.base.encoding import Encoder
from pettk.base.errors import Incompatible

UNREADABLE = "the model's contents cannot be read, so its risk is for queries only"
_LONGEST_TEXT = 2000
"""More bytes or characters than this in one piece are a model in a format of its library's own."""


@dataclass(frozen=True, eq=False)
class Contents:
    """Every number and label in a model, by its path there, such as `encoder.centre` or `layers.0.weights`.

    An ONNX file is written from the same numbers, so it holds no more. Treat the arrays as read-only. An object that
    pickles in a format of its own can offer a method `stored_parts()`, which gives its arrays and labels by name.
    """

    numbers: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Each in its own shape and type."""
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    encoders: list[Encoder] = field(default_factory=list)
    """Those that it has, which give the rows as its learner sees them. Their numbers are among the others too."""

    @classmethod
    def of(cls, model: Any) -> Self:
        """Raise `Incompatible` if a part of `model` cannot be read."""
        found, seen, pending = cls(), {}, [("", model)]
        while pending:
            path, value = pending.pop()
            if isinstance(value, Real | np.bool_ | str) or id(value) not in seen:
                # The value is kept, so that no other object can take its id.
                seen[id(value)] = value
                pending += [(f"{path}.{name}".lstrip("."), part) for name, part in found._read(path, value)][::-1]
        return found

    def _read(self, path: str, value: Any) -> Iterator[tuple[Any, Any]]:
        """Keep what `value` itself holds, and give its parts."""
        if isinstance(value, Encoder):
            self.encoders.append(value)
        if value is None or inspect.isclass(value) or inspect.ismodule(value):
            return
        if isinstance(value, str | bytes | bytearray):
            if len(value) > _LONGEST_TEXT:
                raise Incompatible(f"{UNREADABLE}: `{path}` is in a format of its own")
            if isinstance(value, str):
                self.labels[path] = (value,)
        elif isinstance(value, Mapping):
            self.labels[path] = tuple(key for key in value if isinstance(key, str))
            yield from value.items()
            yield "keys", [key for key in value if not isinstance(key, str)]
        elif isinstance(value, list | tuple | Set):
            if all(isinstance(item, Real | str) for item in value):
                yield from self._read(path, np.array(list(value), dtype=object))
            else:
                yield from enumerate(value)
        elif isinstance(value, Real) or hasattr(value, "__array__"):
            yield from self._read_array(
                path, np.asarray(value.detach().cpu() if hasattr(type(value), "detach") else value)
            )
        else:
            yield from _parts(path, value)

    def _read_array(self, path: str, array: NDArray[Any]) -> Iterator[tuple[Any, Any]]:
        if array.dtype.names:
            yield from ((name, array[name]) for name in array.dtype.names)
        elif array.dtype.kind in "biuf":
            self.numbers[path] = array
        elif array.dtype.kind in "OU":
            cells = array.ravel().tolist()
            if words := tuple(cell for cell in cells if isinstance(cell, str)):
                self.labels[path] = words
            if any(isinstance(cell, Real) for cell in cells):
                numbers = [cell if isinstance(cell, Real) else np.nan for cell in cells]
                self.numbers[path] = np.array(numbers, dtype=np.float64).reshape(array.shape)
            yield from ((at, cell) for at, cell in enumerate(cells) if not isinstance(cell, Real | str))


def _parts(path: str, value: Any) -> Iterator[tuple[Any, Any]]:
    if inspect.isfunction(value):
        # A function that can be imported is stored by its name alone.
        if "<" in value.__qualname__ or value.__module__ == "__main__":
            used = inspect.getclosurevars(value)
            yield from {
                **used.globals,
                **used.nonlocals,
                "defaults": [value.__defaults__, value.__kwdefaults__],
            }.items()
    elif inspect.ismethod(value):
        yield "self", value.__self__
    elif hasattr(type(value), "stored_parts"):
        yield from value.stored_parts().items()
    elif not isinstance(value, np.ufunc):
        try:
            reduced: Any = value.__reduce_ex__(4)
        except Exception as error:
            raise Incompatible(f"{UNREADABLE}: `{path}` cannot be stored ({error})") from None
        if not isinstance(reduced, str):
            arguments, state, items = [*reduced, None, None][1:4]
            yield from state.items() if isinstance(state, dict) else [("state", state)]
            yield from (("arguments", arguments), ("items", list(items or ())))
