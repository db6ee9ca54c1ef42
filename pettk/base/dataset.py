"""Data sets: tables that `--data` takes by name."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

from pettk.base.component import Component
from pettk.base.table import Table


@dataclass(frozen=True, kw_only=True)
class Dataset(Component):
    """Raise `Unavailable`, with where to get it, if its files are absent."""

    kind = "datasets"
    default: ClassVar[bool] = False
    """Whether it is used where the user gives no data."""

    def downloading(self) -> Self:
        """The same data set, allowed to fetch its files. By default this sets a parameter `download`, if it has one."""
        return replace(self, **dict.fromkeys({"download"} & self.params.keys(), True))

    def load(self) -> Table:
        raise NotImplementedError


def data_folder() -> Path | None:
    """The folder that `PETTK_DATA` names."""
    folder = os.environ.get("PETTK_DATA")
    return Path(folder).expanduser() if folder else None
