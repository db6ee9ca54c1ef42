"""What an audit found."""

from dataclasses import dataclass

from pettk.base import Estimate
from pettk.base.jsonable import Plain
from pettk.results.records import FORMAT
from pettk.risk.records import Curve, Exposure, Risk


@dataclass(frozen=True, kw_only=True)
class Audit(Plain):
    """What `pettk.audit` found. Rows are given by their 0-based number in the training file, never by content."""

    format: int = FORMAT
    rows: dict[str, int]
    """How many rows `train`, `holdout` and `release` have."""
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
