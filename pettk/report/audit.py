"""What an audit found, which can write the same report as a run."""

import os
from dataclasses import dataclass, field
from typing import Any

from pettk.base import Estimate
from pettk.base.jsonable import Plain
from pettk.report.results import Results
from pettk.results.records import FORMAT, Record
from pettk.results.subgroups import Subgroups
from pettk.risk.records import Curve, Exposure, Risk


@dataclass(frozen=True, kw_only=True)
class Audit(Plain):
    """What `pettk.audit` or `pettk.audit_model` found. A row is given by its place in the training rows, from 0."""

    format: int = FORMAT
    rows: dict[str, int]
    """How many rows `train`, `holdout` and any `release` have."""
    attacks: dict[str, dict[str, Estimate]]
    risk: Risk | None
    """The highest membership advantage. None is unknown, not low."""
    fair_control: bool
    """False if the held-out rows seem to have gone into the release. Nothing then bounds the risk from above."""
    copied_rows: tuple[int, ...]
    """The training rows found in the release: `matched_rows`, unless chance would explain them."""
    matched_rows: tuple[int, ...]
    """The training rows that the release matches exactly, or nearly if near matches lean towards training rows."""
    matched_by_chance: float | None
    """How many of those the held-out rows' rate of matches would explain."""
    exposure: Exposure | None
    roc: dict[str, Curve]
    skipped: dict[str, str]
    """The attacks that gave no number, with why."""
    errors: dict[str, str]
    """Those of `skipped` that broke, rather than did not apply."""
    warnings: tuple[str, ...]
    seed: int
    utility: dict[str, Estimate] = field(default_factory=dict)
    """The release's worth to its recipient, or the model's figures on the held-out rows."""
    real_utility: dict[str, Estimate] = field(default_factory=dict)
    """What the real training rows score, beside a release."""
    remarks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By metric, where the release is weak."""
    shared_combinations: dict[str, int] | None = None
    """For `train` and `holdout`: released rows whose quasi-identifiers only one real row has, on that side."""
    subgroups: Subgroups = field(default_factory=dict)
    results: Results = field(repr=False, compare=False)
    """The same findings as a run's results, from which the report is made."""

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `results.json`, `results.csv` and `report.html` into `folder`, as `evaluate` does."""
        self.results.save(folder)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML file that works offline."""
        self.results.save_report(path)


def audit_of(record: Record, **more: Any) -> Audit:
    """From a record whose last cell is what was audited."""
    cell = record.cells[-1]
    found: dict[str, Any] = {
        "fair_control": True,
        "copied_rows": (),
        "matched_rows": (),
        "matched_by_chance": None,
    } | more
    return Audit(
        attacks=cell.attacks,
        risk=cell.risk,
        exposure=cell.table_exposure or cell.model_exposure,
        roc=cell.roc,
        skipped=cell.skipped,
        errors=cell.errors,
        warnings=(*record.data.warnings, *cell.warnings),
        seed=record.run.seed,
        utility=cell.utility,
        real_utility=record.cells[0].utility if len(record.cells) > 1 else {},
        remarks=cell.remarks,
        subgroups=cell.subgroups,
        results=Results(**vars(record)),
        **found,
    )
