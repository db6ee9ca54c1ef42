"""What an audit found: the last cell of a run's results, and what only an audit can say."""

import os
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, ClassVar

from pettk.base import Estimate, Guarantee
from pettk.base.jsonable import Plain, plain
from pettk.data.summary import Reidentification
from pettk.report.results import Results
from pettk.results.records import Cell
from pettk.results.subgroups import Subgroups
from pettk.risk.records import Curve, DPCheck, Exposure, Risk


def _of(path: str) -> Any:
    return property(attrgetter(path))


@dataclass(frozen=True, kw_only=True)
class Audit(Plain):
    """What `pettk.audit` or `pettk.audit_model` found. A row is given by its place in the training rows, from 0."""

    results: Results = field(repr=False)
    """The findings as a run's results, from which the report is made."""
    rows: dict[str, int]
    """How many rows `train`, `holdout` and any `release` have."""
    fair_control: bool = True
    """False if the held-out rows seem to have gone into the release. Nothing then bounds the risk from above."""
    copied_rows: tuple[int, ...] = ()
    """The training rows found in the release: `matched_rows`, unless chance would explain them."""
    matched_rows: tuple[int, ...] = ()
    """The training rows that the release matches exactly, or nearly if it holds near copies."""
    matched_by_chance: float | None = None
    """How many of those the held-out rows' rate of matches would explain."""
    shared_combinations: dict[str, int] | None = None
    """For `train` and `holdout`: released rows whose quasi-identifiers only one real row has, on that side."""

    format: ClassVar[int] = _of("results.format")
    seed: ClassVar[int] = _of("results.run.seed")
    attacks: ClassVar[dict[str, dict[str, Estimate]]] = _of("_cell.attacks")
    risk: ClassVar[Risk | None] = _of("_cell.risk")
    """The highest membership advantage. None is unknown, not low."""
    guarantee: ClassVar[Guarantee] = _of("_cell.guarantee")
    """The DP guarantee that the release's side file, or a private model, states. Otherwise its kind is "none"."""
    dp_check: ClassVar[DPCheck | None] = _of("_cell.dp_check")
    """That guarantee beside what the attacks reached."""
    roc: ClassVar[dict[str, Curve]] = _of("_cell.roc")
    skipped: ClassVar[dict[str, str]] = _of("_cell.skipped")
    """The attacks that gave no number, with why."""
    errors: ClassVar[dict[str, str]] = _of("_cell.errors")
    """Those of `skipped` that broke, rather than did not apply."""
    utility: ClassVar[dict[str, Estimate]] = _of("_cell.utility")
    """The release's worth to its recipient, or the model's figures on the held-out rows."""
    remarks: ClassVar[dict[str, tuple[str, ...]]] = _of("_cell.remarks")
    """By metric, where the release is weak."""
    subgroups: ClassVar[Subgroups] = _of("_cell.subgroups")
    reidentification: ClassVar[Reidentification | None] = _of("results.data.reidentification")
    """Of the training rows, where the quasi-identifiers were named."""

    @property
    def _cell(self) -> Cell:
        return self.results.cells[-1]

    @property
    def exposure(self) -> Exposure | None:
        """What an average hides."""
        return self._cell.table_exposure or self._cell.model_exposure

    @property
    def warnings(self) -> tuple[str, ...]:
        """What limits the result, and which subgroups fare badly."""
        return *self.results.data.warnings, *self._cell.warnings

    @property
    def real_utility(self) -> dict[str, Estimate]:
        """What the real training rows score, beside a release."""
        return self.results.cells[0].utility if len(self.results.cells) > 1 else {}

    def to_dict(self) -> dict[str, Any]:
        """The audit as plain dicts and lists."""
        shown = [name for name, member in vars(Audit).items() if isinstance(member, property) and name != "_cell"]
        return {name: plain(getattr(self, name)) for name in (*shown, *vars(self)) if name != "results"}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `results.json`, `results.csv` and `report.html` into `folder`, as `evaluate` does."""
        self.results.save(folder)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        self.results.save_report(path)
