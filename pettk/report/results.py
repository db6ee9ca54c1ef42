"""The public `Results`: a run's record, which can write and draw itself."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pettk.base.files import write_text
from pettk.components.registry import registry
from pettk.results.advice import command, weaknesses
from pettk.results.recommendation import frontier_of
from pettk.results.records import Cell, Record
from pettk.results.stored import read_results

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False)
class Results(Record):
    """Everything that `pettk.evaluate` found."""

    def to_frame(self) -> "pd.DataFrame":
        """One row a cell. Each figure has its interval beside it, as NAME_low and NAME_high."""
        return registry().ask("pettk_cells", results=self, text=False)

    def to_csv(self) -> str:
        """`to_frame` as in `results.csv`. Text that a spreadsheet would run as a formula starts with an apostrophe."""
        return registry().ask("pettk_cells", results=self, text=True)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `results.json`, `results.csv` and `report.html` into `folder`, which is made if need be."""
        saved = saved_in(self, folder)
        write_text(Path(folder, "results.json"), saved.to_json() + "\n")
        write_text(Path(folder, "results.csv"), saved.to_csv())
        saved.save_report(Path(folder, "report.html"))

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        write_text(Path(path), registry().ask("pettk_page", results=self, brief=False))

    def plot_frontier(self, ax: "Axes | None" = None) -> "Axes":
        """Draw utility against risk, with intervals, on `ax` or on a new pyplot figure."""
        return registry().ask("pettk_chart", results=self, ax=ax)

    def frontier(self, metric: str) -> tuple[int, ...]:
        """The cells that no other beats in both risk and this metric, by rising risk."""
        return frontier_of(self.cells, self.run, metric)

    def weaknesses(self, cell: Cell) -> list[str]:
        """What the recipient of this cell's table should not rely on."""
        return list(weaknesses(cell, self.cells, self.run))

    def outdated(self) -> Iterator[str]:
        """Where these results come from an earlier pettk, the figures that may be too low."""
        if self.understates_table_risk:
            yield (
                "The table risks here may be far too low. These results come from an earlier pettk, whose attacks did "
                "not count released values, and whose synthesizers leaked there. Evaluate again before you publish."
            )
        if self.understates_model_risk:
            yield (
                "The model risks here are for queries only, and may be far too low. These results come from an earlier "
                "pettk, which did not attack the parameters in a model's file, and whose files could name people. "
                "Evaluate and train again before you hand a model over."
            )

    def _repr_html_(self) -> str:
        return registry().ask("pettk_page", results=self, brief=True)

    def __repr__(self) -> str:
        return f"Results({len(self.cells)} cells, recommended: {self.recommendation.cell})"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Results":
        """Read a `results.json` that this or an earlier release wrote."""
        return read_results(cls, path)


def saved_in(results: Results, folder: str | os.PathLike[str]) -> Results:
    """With a recommended command that gives the results in `folder` as its evidence."""
    advice = results.recommendation
    if advice.cell is None or not results.run.code:
        return results
    line = command(results.cells[advice.cell], results.data, results.run, str(Path(folder, "results.json")))
    return replace(results, recommendation=replace(advice, command=line))
