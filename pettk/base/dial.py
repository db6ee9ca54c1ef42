"""The parameter of a PET that trades utility for privacy."""

from collections.abc import Iterable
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


_IMPLIED = (Dial("epsilon", "lower", (0.01, 1000), "ε"), Dial("k", "higher", (2, 500)))
"""Plugins and stored results from before dials were declared rely on these two names."""


def implied_dial(parameters: Iterable[str]) -> Dial | None:
    names = set(parameters)
    return next((dial for dial in _IMPLIED if dial.parameter in names), None)
