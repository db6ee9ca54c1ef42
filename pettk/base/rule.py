"""Rules: what is true of every row, such as that nobody leaves before they arrive."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pettk.base.arrays import Bools
from pettk.base.table import Table


@dataclass(frozen=True, kw_only=True)
class Rule(ABC):
    """All that the core knows of a rule. A plugin parses rules, finds them and keeps them."""

    writable: ClassVar[bool] = True
    """Whether its `text` is enough to declare it."""
    written: bool = False
    """Whether it stands under `rules` in the schema."""

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The columns that it speaks of."""

    @property
    @abstractmethod
    def text(self) -> str:
        """The rule as a schema writes it."""

    @property
    def words(self) -> str:
        """The rule as a report says it."""
        return self.text

    @abstractmethod
    def broken_in(self, table: Table) -> Bools:
        """Which rows break it. A row whose cells there are intervals or sets is not known to."""
