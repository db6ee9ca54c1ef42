"""The parameter of a PET that trades utility for privacy."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Dial:
    """A positive parameter, which way is safer, and the range over which it is worth turning."""

    parameter: str
    safer: Literal["lower", "higher"]
    span: tuple[float, float]
    symbol: str | None = None
    """What a chart calls it, if not by its name."""
