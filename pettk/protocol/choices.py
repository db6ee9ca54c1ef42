"""The components of a run: those that the user named, and the defaults."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from pettk.base import (
    PET,
    Attack,
    AttackMetric,
    InputError,
    Metric,
    Model,
    RecipientMetric,
    RelativeMetric,
    ReleaseMetric,
    Step,
    Table,
    UtilityMetric,
    suggest,
)
from pettk.base.table import TaskName
from pettk.base.tasks import why_not
from pettk.components.attempts import Outcome, attempt
from pettk.components.estimator import Estimator, NoModel
from pettk.components.registry import registry
from pettk.components.specs import flagged, resolve, resolve_one
from pettk.protocol.recipe import Recipe
from pettk.protocol.settings import Settings, StepOptions, over_epsilon


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The components of a run, with the defaults filled in."""

    pairs: tuple[tuple[PET, Model], ...]
    steps: tuple[Step, ...]
    """On offer. Each PET takes those that serve it."""
    attacks: tuple[Attack, ...]
    metrics: tuple[Metric, ...]
    panel: bool
    """Whether pettk chose the PETs. One that does not suit the table is then skipped, and is no error of the user's."""
    share: Literal["model", "table"] | None
    usefulness: Metric | None
    """The metric that suits what is handed over. A cell must beat a guess in it."""
    headline: Metric | None
    """The metric that ranks the cells."""
    max_epsilon: float | None = None


def choose(settings: Settings, table: Table, *, reserves: bool = False) -> Choices:
    """Specs to components. None stands for the defaults; every model also gets its unprotected baseline."""
    task = table.task
    if task == "none" and (settings.models is not None or settings.share == "model" or settings.test_on != "real"):
        raise InputError("with no target there is no model to train, test or share; name a column in --target")
    if (outsider := settings.attacker != "strongest") and (
        table.quasi_identifiers is None or settings.share == "model"
    ):
        raise InputError(
            "--attacker quasi-identifiers judges a table against someone who knows only the columns in "
            "--quasi-identifiers; name them, and leave out --share model"
        )
    share = settings.share or ("table" if task == "none" or table.analyses or outsider else None)
    if settings.pets is None:
        offered = (pet for pet in registry().components("pets") if task in pet.tasks)
        offered = (pet for pet in offered if pet.publishes or share != "table")
        chosen = [
            pet(**one) for pet in offered for one in (*pet.panel, *pet.reserve * (reserves or bool(settings.required)))
        ]
    else:
        chosen = resolve("pets", settings.pets)
    baseline = flagged("pets", "baseline")[0]
    chosen = [pet for pet in chosen if pet.spec != baseline.spec]
    given = resolve_models(settings.models) if settings.models is not None else []
    # Where a model counts, a release is tried with several, and the cost is stated against the best without a PET.
    also = flagged("models", "also_tried", task) if share != "table" and not given else []
    usual = {pet: [default_model(pet, task), *also * (pet.changes_data() and not pet.default_model)] for pet in chosen}
    pairs = [(pet, model) for pet in chosen for model in given or dict.fromkeys(usual[pet])]
    if len(pairs) > (limit := settings.max_cells):
        raise InputError(f"the sweep has {len(pairs):,} cells, over the limit of {limit:,}; lift it with --max-cells")
    if settings.pets is None and settings.max_epsilon:
        lowered = ((_within_epsilon(pet, model, table, settings.max_epsilon), model) for pet, model in pairs)
        pairs = list({(pet.spec, model.spec): (pet, model) for pet, model in lowered if pet}.values())
    used = [model for _, model in pairs if task in model.tasks]
    used += [default_model(baseline, task), *also] if also or not used else []
    plain = {model.spec: model for model in given or used}
    ranking = [resolve_one("metrics", settings.rank_by)] if settings.rank_by is not None else []
    metrics = _metrics(settings.metrics, ranking, table, share)
    metrics = resolve("metrics", [*metrics, *flagged("metrics", "watched", task) * bool(settings.by)])
    usefulness = headline_among(metrics, share)
    large = settings.attacks is None and any((pet.params.get("rows") or 0) >= 2 * len(table) for pet in chosen)
    return Choices(
        pairs=(*((baseline, model) for model in plain.values()), *pairs),
        steps=offered_steps(settings, task),
        attacks=(*_attacks(settings.attacks, table), *suited("attacks", "for_large_releases", table) * large),
        metrics=tuple(metrics),
        panel=settings.pets is None,
        share=share,
        usefulness=usefulness,
        headline=ranking[0] if ranking else usefulness,
        max_epsilon=settings.max_epsilon,
    )


def at_epsilon(pet: PET, model: Model, table: Table, most: float | None) -> PET | None:
    """The PET with its dial set to spend this ε for one unit replaced, if its dial is an ε."""
    if most is None or (dial := pet.privacy_dial()) is None or dial.safer != "lower":
        return None
    for value in (most, most / 2):
        with suppress(InputError):
            stated = _stated(turned := replace(pet, **{dial.parameter: value}), model, table)
            if stated.ok and stated.value.kind == "dp" and not over_epsilon(stated.value, most):
                return turned
    return None


def _within_epsilon(pet: PET, model: Model, table: Table, most: float) -> PET | None:
    """A setting of the panel, lowered to the limit where it is over. None if it has no ε."""
    if not (stated := _stated(pet, model, table)).ok:
        return pet
    if stated.value.kind != "dp":
        return None
    return (over_epsilon(stated.value, most) and at_epsilon(pet, model, table, most)) or pet


def _stated(pet: PET, model: Model, table: Table) -> Outcome:
    return attempt(Recipe(pet=pet, model=model).stated, table)


def offered_steps(options: StepOptions, task: TaskName) -> tuple[Step, ...]:
    """The default steps and those that the user named, with the options' values in the parameters of their names."""
    named = resolve("steps", options.steps or ())
    if len({step.name for step in named}) < len(named):
        raise InputError("a step has one setting in a run; give each --step once, with one value for each parameter")
    given = options.parameters()
    steps = {step.name: step for step in (*flagged("steps", "default", task), *named)}.values()
    return tuple(replace(step, **{name: given[name] for name in given.keys() & step.params}) for step in steps)


def default_recipe(pet: PET, table: Table) -> Recipe:
    """The PET with the default steps that serve it."""
    return Recipe(pet=pet).with_steps(offered_steps(StepOptions(), table.task), table)


def resolve_models(given: Any) -> list[Model]:
    """Specs, models and scikit-learn estimators as models."""
    items = given if isinstance(given, list | tuple) else [given]
    return resolve("models", [Estimator(estimator=item) if hasattr(item, "get_params") else item for item in items])


def default_model(pet: PET, task: TaskName = "classification") -> Model:
    """The model that goes with `pet` where the user names none."""
    if task == "none":
        return NoModel()
    if pet.default_model:
        return resolve_one("models", pet.default_model)
    return (flagged("models", "default", task) or flagged("models", "default"))[0]


def suited(kind: str, flag: str, table: Table) -> list[Any]:
    """The components that set this flag, and for which the table has work."""
    return [component for component in flagged(kind, flag, table.task) if component.suits(table)]


def _attacks(given: Any, table: Table) -> list[Attack]:
    if given is None:
        return suited("attacks", "default", table)
    items = list(given) if isinstance(given, list | tuple) else [given]
    if "none" in items and len(items) > 1:
        raise InputError("--attack none runs no attack, so it cannot stand beside another --attack")
    return resolve("attacks", [item for item in items if item != "none"])


def _metrics(given: Any, ranking: list[Metric], table: Table, share: str | None) -> list[Metric]:
    """Those named, the defaults of each side (utility, attack) for which none is named, and what they build on."""
    named, task = resolve("metrics", given) if given is not None else [], table.task
    for metric in (*named, *ranking):
        if reason := why_not(metric, task):
            others = [kind.name for kind in registry().components("metrics") if task in kind.tasks]
            raise InputError(f"the metric {reason}; {suggest('', others)}")
    sides = {isinstance(m, AttackMetric) for m in named if not isinstance(m, ReleaseMetric | RecipientMetric)}
    defaults = [
        metric for metric in suited("metrics", "default", table) if isinstance(metric, AttackMetric) not in sides
    ]
    metrics = [*defaults, *named, *ranking]
    bases = [metric.of() for metric in metrics if isinstance(metric, RelativeMetric)]
    headline = headline_among(suited("metrics", "headline", table), share)
    # A headline of the user's own comes first, and so ranks the cells.
    metrics.sort(key=lambda metric: metric == headline and metric not in named)
    return resolve("metrics", [*metrics, *bases, *suited("metrics", "always", table), *filter(None, [headline])])


def headline_among(metrics: Sequence[Metric], share: str | None) -> Metric | None:
    sort: Any = RecipientMetric if share == "table" else UtilityMetric
    headlines = [m for m in metrics if isinstance(m, sort) and m.headline and m.better == "higher"]
    return max(headlines, key=lambda metric: metric.precedence, default=None)
