"""The components of a run: those that the user named, and the defaults."""

from dataclasses import dataclass
from typing import Any

from pettk.base import (
    PET,
    Attack,
    AttackMetric,
    InputError,
    Metric,
    Model,
    RelativeMetric,
    ReleaseMetric,
    UtilityMetric,
)
from pettk.components.estimator import Estimator
from pettk.components.registry import registry
from pettk.components.specs import flagged, resolve, resolve_one
from pettk.protocol.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The components of a run, with the defaults filled in."""

    pairs: tuple[tuple[PET, Model], ...]
    attacks: tuple[Attack, ...]
    metrics: tuple[Metric, ...]
    panel: bool
    """Whether pettk chose the PETs. One that does not suit the table is then skipped, and is no error of the user's."""

    @property
    def headline(self) -> UtilityMetric | None:
        """Cells are ranked from the highest down, so a metric that is better when lower cannot rank them."""
        offered = (m for m in self.metrics if isinstance(m, UtilityMetric) and m.headline)
        return next((metric for metric in offered if metric.better == "higher"), None)


def choose(settings: Settings) -> Choices:
    """Specs to components. None stands for the defaults; every model also gets its unprotected baseline."""
    pets, models = settings.pets, settings.models
    if pets is None:
        chosen = [pet(**setting) for pet in registry().components("pets") for setting in pet.panel]
    else:
        chosen = resolve("pets", pets)
    baseline = flagged("pets", "baseline")[0]
    chosen = [pet for pet in chosen if pet.spec != baseline.spec]
    given = resolve_models(models) if models is not None else []
    if (cells := max(len(given), 1) * len(chosen)) > (limit := settings.max_cells):
        raise InputError(f"the sweep has {cells:,} cells, over the limit of {limit:,}; lift it with --max-cells")
    pairs = [(pet, model) for pet in chosen for model in given or [default_model(pet)]]
    plain = {model.spec: model for model in given or [model for _, model in pairs] or [default_model(baseline)]}
    return Choices(
        pairs=(*((baseline, model) for model in plain.values()), *pairs),
        attacks=tuple(_attacks(settings.attacks)),
        metrics=tuple(_metrics(settings.metrics)),
        panel=pets is None,
    )


def resolve_models(given: Any) -> list[Model]:
    """Specs, models and scikit-learn classifiers as models."""
    items = given if isinstance(given, list | tuple) else [given]
    return resolve("models", [Estimator(estimator=item) if hasattr(item, "get_params") else item for item in items])


def default_model(pet: PET) -> Model:
    """The model that goes with `pet` where the user names none."""
    return resolve_one("models", pet.default_model) if pet.default_model else flagged("models", "default")[0]


def _attacks(given: Any) -> list[Attack]:
    if given is None:
        return flagged("attacks", "default")
    items = list(given) if isinstance(given, list | tuple) else [given]
    if "none" in items and len(items) > 1:
        raise InputError("--attack none runs no attack, so it cannot stand beside another --attack")
    return resolve("attacks", [item for item in items if item != "none"])


def _metrics(given: Any) -> list[Metric]:
    """Those named, the defaults of each side (utility, attack) for which none is named, and what they build on."""

    named = resolve("metrics", given) if given is not None else []
    sides = {isinstance(metric, AttackMetric) for metric in named if not isinstance(metric, ReleaseMetric)}
    metrics = [m for m in flagged("metrics", "default") if isinstance(m, AttackMetric) not in sides] + named
    bases = [metric.of() for metric in metrics if isinstance(metric, RelativeMetric)]
    return resolve("metrics", [*metrics, *bases, flagged("metrics", "headline")[0]])
