"""Inner loops as machine code, for work that numpy can only do with large temporary arrays or many small calls."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
T = TypeVar("T")


def compiled(
    *, reads: str, writes: str = "", calls: Sequence[Callable[..., Any]] = ()
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Have numba compile a function at its first call, and keep the code on disk for later runs.

    `reads` and then `writes` list the types of its arguments, such as `"float32[:,:] int64[:] float64"`. What it reads
    is converted to that type. An array that it writes must have it already, in C order. `calls` lists the plain
    functions of its module that it uses. It cannot make arrays, so pass it the room that it needs. Indices are not
    checked, and sums may be reordered.
    """
    kinds = [(word.partition("[")[0], word.count(":")) for word in f"{reads} {writes}".split()]
    read = len(reads.split())

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @cache
        def machine_code() -> Any:
            import numba

            # One signature only: processes that store different ones at the same time can mix them up on disk.
            signature = tuple(
                numba.types.Array(numba.from_dtype(np.dtype(name)), axes, "C", readonly=place < read)
                if axes
                else numba.from_dtype(np.dtype(name))
                for place, (name, axes) in enumerate(kinds)
            )
            # Without numba's runtime, no references to arrays are counted. That can halve the time of a tight loop.
            options: dict[str, Any] = {
                "_nrt": False,
                "nogil": True,
                "error_model": "numpy",
                "fastmath": {"reassoc", "nsz"},
            }
            for called in calls:
                numba.extending.register_jitable(forceinline=True, **options)(called)
            try:
                return numba.njit(signature, cache=True, **options)(function)
            except (RuntimeError, OSError):
                # No folder can hold the code, so each process compiles its own.
                return numba.njit(signature, **options)(function)

        @wraps(function)
        def call(*arguments: Any) -> T:
            given = (
                np.ascontiguousarray(value, name) if axes else value
                for value, (name, axes) in zip(arguments[:read], kinds, strict=False)
            )
            return machine_code()(*given, *arguments[read:])

        return call  # type: ignore[return-value]

    return decorate


@cache
def first_use() -> bool:
    """Whether none of the core's compiled code is on disk, as after an install."""
    import numba

    try:
        return not any(Path(numba.njit(cache=True)(compiled).stats.cache_path).glob("*.nbi"))
    except (RuntimeError, OSError):
        return True
