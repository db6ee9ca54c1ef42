"""What the attacks on one cell found, as it is stored in `results.json`."""

from dataclasses import dataclass, field
from typing import Any

from pettk.base import Estimate


@dataclass(frozen=True)
class Risk(Estimate):
    """The highest membership advantage that any attack reached, and that attack's name."""

    attack: str


@dataclass(frozen=True)
class Curve:
    """An attack's ROC curve, at false-positive rates spaced for log axes."""

    fpr: tuple[float, ...]
    tpr: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """What an average hides, for the model or for the published table."""

    strong: bool
    """Whether a strong attack ran."""
    queries_only: bool | None = None
    """For a model: whether its file went unread, so that the risk is that of asking it questions. Results from before
    any attack read a file have None."""
    tpr_at_1pct_fpr: Risk | None = None
    unique_rows: Risk | None = None
    """The risk among the rows that have no duplicate; with groups, among the people who have such a row."""
    inference: Risk | None = None
    """How much more often a hidden value is guessed for members than for held-out rows."""
    copies_rows: bool | None = None
    """Whether the release matches far more members than chance explains; None where that was not tested."""
    matches_expected: bool | None = None
    """Whether so few rows are possible that the release also matches held-out rows that no member equals."""
    matched_members: float | None = None
    """How many members' rows the release matches, exactly or nearly, in a round. Older results have None."""
    matched_by_chance: float | None = None
    """How many of those chance explains, by the rate at which held-out rows are matched."""
    copied_rows: float | None = None
    """The difference of those two, or 0."""
    copies_p_value: float | None = None
    """The chance of so many more if the release owed nothing to its members. A slight lean can make it small."""
    most_exposed: tuple[int, ...] = ()
    """On request, the 0-based numbers of the most exposed rows; with groups, the first row of each person."""


@dataclass(frozen=True, kw_only=True)
class DPCheck:
    """A DP guarantee beside what the attacks reached. Both ε are for one unit of the guarantee replaced."""

    advantage_ceiling: float
    epsilon_claimed: float
    epsilon_lower_bound: float | None
    violated: bool


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The privacy side of a cell. A risk of None is unknown, not low."""

    attacks: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    risk: Risk | None = None
    model_risk: Risk | None = None
    table_risk: Risk | None = None
    model_exposure: Exposure | None = None
    table_exposure: Exposure | None = None
    dp_check: DPCheck | None = None
    roc: dict[str, Curve] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """The attacks and metrics that gave no number here, with why."""
    errors: dict[str, str] = field(default_factory=dict)
    """Those of `skipped` that broke, rather than did not apply."""
    draws: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """`Draws` for paired differences, under "METRIC", "ATTACK/METRIC" and "risk". They are not stored."""
