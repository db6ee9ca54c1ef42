"""A plugin's work as a value: what it returned, or why it did not."""

import os
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from pettk.base import Incompatible, InputError, PettkError, Unavailable

Status: TypeAlias = Literal["ok", "incompatible", "unavailable", "failed"]


@dataclass(frozen=True, eq=False)
class Outcome:
    value: Any = None
    status: Status = "ok"
    reason: str | None = None
    seconds: float = 0.0
    planned: bool = True
    """False if it came about in another way than the plan says, as when a stack is taken apart after a failure."""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def lasting(self) -> bool:
        """Whether the same work would end the same way again, so that it may be cached."""
        return self.planned and self.status in ("ok", "incompatible")


def attempt(work: Callable[..., Any], *arguments: Any, raising: tuple[type[Exception], ...] = ()) -> Outcome:
    """Time `work`, and turn any error but those in `raising` into a status and a one-line reason."""
    start = time.perf_counter()
    try:
        return Outcome(work(*arguments), seconds=time.perf_counter() - start)
    except raising:
        raise
    except (Incompatible, InputError) as error:
        return Outcome(status="incompatible", reason=str(error))
    except (Unavailable, ModuleNotFoundError) as error:
        return Outcome(status="unavailable", reason=str(error))
    except (Exception, SystemExit) as error:
        if os.environ.get("PETTK_DEBUG"):
            traceback.print_exc()
        return Outcome(status="failed", reason=describe_error(error))


def describe_error(error: BaseException) -> str:
    """One line that is safe to report."""
    if isinstance(error, PettkError):
        return str(error)
    # Libraries quote the offending data as an array or on later lines, and the reason goes into reports.
    first_line = str(error).strip().partition("\n")[0]
    before, bracket, _ = first_line.partition("[") if not isinstance(error, OSError) else (first_line, "", "")
    return f"{type(error).__name__}: {before[:200]}{'[...]' if bracket else ''}".removesuffix(": ")
