"""Metrics: predictions, attack scores or two tables in, a number out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Floats, Ints
from pettk.base.component import Component
from pettk.base.estimates import Estimate
from pettk.base.guesses import Guesses
from pettk.base.pet import Release
from pettk.base.predictions import Predictions
from pettk.base.table import Table
from pettk.base.tasks import ANY_TASK


@dataclass(frozen=True, kw_only=True)
class Metric(Component):
    """Subclass one of the sorts below. Return NaN where the metric is undefined: that round is left out."""

    kind = "metrics"
    better: ClassVar[Literal["higher", "lower"]] = "higher"
    limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The range of its values, which its interval keeps to."""
    default: ClassVar[bool] = False
    """Whether it is measured where the user names no metric."""
    always: ClassVar[bool] = False
    """Whether it is measured whichever metrics the user names."""
    precedence: ClassVar[int] = 0
    """Of several headlines, the highest ranks the cells. Above 0, it ranks them alone."""


def _repeated(weights: Floats) -> list[Ints]:
    return [np.repeat(np.arange(len(counts)), counts.astype(np.int64)) for counts in weights]


@dataclass(frozen=True, kw_only=True)
class UtilityMetric(Metric):
    """How good a model's predictions are."""

    gap: ClassVar[bool] = False
    """Whether to report its value on the members less its value on the held-out rows."""
    headline: ClassVar[bool] = False
    """Whether it ranks the cells, if higher is better, where a model is handed over."""
    watched: ClassVar[bool] = False
    """Whether a subgroup that loses much more in it draws a warning. It is also measured within each class."""

    def measure(self, predictions: Predictions) -> float:
        raise NotImplementedError

    def support(self, labels: Ints, positive: int | None) -> float:
        """How many of these rows it rests on. A perfect score on few rows gets a wide interval."""
        return len(labels)

    def measure_resamples(self, predictions: Predictions, weights: Floats) -> Floats:
        """One value for each row of `weights`, which counts how often each test row is drawn. Override for speed."""
        return np.array([self.measure(predictions.take(rows)) if len(rows) else np.nan for rows in _repeated(weights)])


@dataclass(frozen=True, kw_only=True)
class RelativeMetric(Metric):
    """A utility metric set against its value for the same model without a PET."""

    of: ClassVar[type[UtilityMetric]]

    def compare(self, protected: Floats, baseline: Floats) -> Floats:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class ReleaseMetric(Metric):
    """How near a release is to the training rows. Raise `Incompatible` where it does not apply."""

    outsider: ClassVar[Literal["shown", "limited"] | None] = None
    """For what someone achieves who knows only the quasi-identifiers. It is shown beside the risk and not as utility,
    and if "limited", `--attacker quasi-identifiers` holds it to `--max-risk`."""

    def measure(self, train: Table, release: Release, rng: Generator) -> float:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """What a release is judged by. The three tables have the same columns and category codes."""

    train: Table
    """The real rows that the release was made from."""
    release: Table
    """It may hold intervals and sets. For the unprotected baseline it is `train` itself."""
    holdout: Table
    """Real rows that the PET never saw."""
    weights: Floats
    """Resamples x held-out rows: how often each is drawn. The first resample is the rows themselves."""
    seed: int
    """The same for every release of a round. Sample columns and real rows by it, to compare releases alike."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """A recipient's metric on one release."""

    values: Floats
    """One for each resample of the held-out rows."""
    remarks: tuple[str, ...] = ()
    """Where the release is weak, in phrases without figures. Those that half of the rounds make are reported."""
    coefficients: Mapping[str, Mapping[str, tuple[Estimate, Estimate | None]]] = field(default_factory=dict)
    """By model and term, the real and the released estimate. Those of the first round are reported."""


@dataclass(frozen=True, kw_only=True)
class RecipientMetric(Metric):
    """What a published table is worth to someone who analyses it. Raise `Incompatible` where it does not apply."""

    tasks = ANY_TASK
    headline: ClassVar[bool] = False
    """Whether it ranks the cells where only a table is handed over."""
    decisive: ClassVar[bool] = False
    """Whether tables are ranked by the mean of it and the headline, and its remarks always reach the answer and the
    recipient's note. The note has those that stand whichever fifth of the people is held out."""
    chance: ClassVar[float | None] = None
    """What a release scores that holds no information."""
    weak: ClassVar[float | None] = None
    """Where a release is clearly worse than this, the recommendation says so."""
    finding: ClassVar[str | None] = None
    """How it says so: a sentence with no full stop, with a field such as {:.0%} for the release and for real rows."""
    unfit: ClassVar[float | None] = None
    """A DP table that is clearly worse than this is not recommended. The metric's remarks say what to declare."""
    checked: ClassVar[bool] = False
    """Whether the answer always gives it, and `protect` measures it on the table that it writes."""

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class AttackMetric(Metric):
    """How well an attack tells members from held-out rows."""

    tasks = ANY_TASK
    better: ClassVar[Literal["higher", "lower"]] = "lower"
    resampled: ClassVar[bool] = True
    """Whether it has a meaning on resampled rows. If not, its interval comes from the rounds alone."""
    headline: ClassVar[bool] = False
    """Whether it is the one that is shown where there is room for one figure an attack."""
    chance: ClassVar[float | None] = None
    """What guessing scores. A short table has the metrics that state this."""

    def measure(self, guesses: Guesses) -> float:
        raise NotImplementedError

    def measure_resamples(self, guesses: Guesses, weights: Floats) -> Floats:
        """One value for each row of `weights`, which counts how often each row is drawn. Override for speed."""
        return np.array([self.measure(guesses.take(rows)) if len(rows) else np.nan for rows in _repeated(weights)])
