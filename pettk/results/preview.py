"""What a run would do."""

from dataclasses import dataclass
from typing import Literal

from pettk.base.jsonable import Plain
from pettk.data.summary import DataSummary
from pettk.results.records import RunSummary


@dataclass(frozen=True, kw_only=True)
class PreviewCell:
    """A cell that a run would have. `tasks` of its work remain; a release counts for each cell that it serves."""

    pet_label: str
    model_label: str
    status: Literal["cached", "to run", "incompatible", "unavailable", "failed"]
    reason: str | None
    tasks: int


@dataclass(frozen=True, kw_only=True)
class Preview(Plain):
    """What a run would do."""

    data: DataSummary
    run: RunSummary
    attacks: tuple[str, ...]
    metrics: tuple[str, ...]
    cells: tuple[PreviewCell, ...]
    tasks: int
