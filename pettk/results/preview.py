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
class Forecast:
    """What the work that is not cached should take on this machine, within a factor of two or three."""

    seconds: float
    megabytes: int
    processes: int
    savings: tuple[str, ...] = ()
    """The flags that would cut it."""

    @property
    def words(self) -> str:
        took = (
            f"about {in_words(self.seconds)} and {self.megabytes / 1000:.1f} GB of memory"
            if self.seconds
            else "no time"
        )
        return f"This should take {took}." + f" To cut that: {'; '.join(self.savings)}." * bool(self.savings)


def in_words(seconds: float) -> str:
    """Rounded, since it is a forecast."""
    if seconds < 100:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{round(seconds / 60)} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


@dataclass(frozen=True, kw_only=True)
class Preview(Plain):
    """What a run would do."""

    data: DataSummary
    run: RunSummary
    attacks: tuple[str, ...]
    metrics: tuple[str, ...]
    cells: tuple[PreviewCell, ...]
    tasks: int
    forecast: Forecast
