"""The `input:` PETs, one made for each mechanism."""

import dataclasses
import inspect
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_type_hints

from numpy.random import Generator

from pettk.api import ANY_TASK, PET, Budget, Dial, Guarantee, Mechanism, Model, Release, Table, param
from pettk_kernels.delta import check_delta, default_delta
from pettk_plugins.perturbation.allocation import Allocation, allocate
from pettk_plugins.perturbation.noising import contributions, perturb

_INTEGER_STEPS = 2**24
_PANELS = {"laplace": ({"epsilon": 10.0}, {"epsilon": 50.0})}
_HELP = """Noise in the data, by the {name} mechanism.

{mechanism}

Each row is protected on its own, so the released table can be shared and any model trained on it. ε covers the whole
row: numbers, categories, which cells are missing, and the target. With `--group` it covers the whole person, who has
`rows_per_person` rows in the release. This is DPM1 of Selvarathnam et al. 2023.
"""


@dataclass(frozen=True, kw_only=True)
class InputNoise(PET):
    """What every `input:` PET shares."""

    publishes = True
    row_wise = True
    effort = (0.008, 0.006)
    tasks = ANY_TASK
    dial = Dial("epsilon", "lower", (0.01, 1000), "ε")
    mechanism_class: ClassVar[type[Mechanism]]
    mechanism_params: ClassVar[dict[str, str]]
    """For each parameter of the mechanism, its name on the PET."""

    epsilon: float = param(1.0, "The privacy budget; smaller is more private.", at_least=1e-9)
    labels: Literal["protect", "keep"] = param("protect", "Randomize the target too, or release it as it is.")
    per: Literal["row", "value"] = param("row", "What ε covers. Per value, a row costs ε for each of its columns.")
    clip: bool = param(False, "Keep noisy numbers within their bounds, which draws their mean to the midpoint.")
    rows_per_person: int = param(
        1, "With --group, how many rows each person has in the release. They share ε.", at_least=1, at_most=10_000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._mechanism()

    def check(self, table: Table) -> None:
        check_delta(self.name, self.params.get("delta"), table)

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        self.check(train)
        mechanism, allocation = self._mechanism(), self._allocation(train)
        spent = [mechanism.spent(group.domain, group.budget) for group in allocation.groups]
        # Only an excess over what was asked is added, so that the sum of the shares leaves no rounding error in ε.
        excess = [
            0.0
            if math.isclose(used.epsilon, group.budget.epsilon, rel_tol=1e-12)
            else used.epsilon - group.budget.epsilon
            for used, group in zip(spent, allocation.groups, strict=True)
        ]
        epsilon = self.epsilon + max([0.0, *excess])
        delta = max((used.delta for used in spent), default=0.0)
        unit: Literal["row", "person"] = "row" if train.people is None else "person"
        notes = []
        if unit == "person":
            rows = "one row" if self.rows_per_person == 1 else f"{self.rows_per_person} rows"
            notes.append(f"Each person has exactly {rows} in the release, drawn from their own.")
        if epsilon > self.epsilon:
            notes.append(f"The noise set for ε={self.epsilon:g} is too little for it, and gives ε={epsilon:.4g}.")
        if self.per == "value":
            count = len(train.columns) - len(allocation.kept) + (allocation.label is not None)
            row_delta = f" and δ={min(1.0, sum(used.delta for used in spent)):.2g}" if delta else ""
            notes.append(f"A whole {unit} has ε={epsilon * count:.4g}{row_delta}, beside what steps spend.")
        caveats = {
            "labels-unprotected": self.labels == "keep" and train.task != "none",
            "epsilon-per-value": self.per == "value",
            "floating-point-noise": not mechanism.exact_sampler,
        }
        return Guarantee(
            kind="dp",
            epsilon=epsilon,
            delta=delta,
            neighbours="replace",
            caveats=tuple(caveat for caveat, applies in caveats.items() if applies),
            note=" ".join(notes) or None,
            unit=unit,
            exact=mechanism.exact_sampler,
        )

    def release(self, train: Table, rng: Generator) -> Release:
        sources = contributions(train, self.rows_per_person, rng)
        rows = train if train.people is None else train.take(sources)
        return Release(perturb(rows, self._mechanism(), self._allocation(train), rng, clip=self.clip), sources)

    def _mechanism(self) -> Mechanism:
        return self.mechanism_class(**{own: getattr(self, name) for own, name in self.mechanism_params.items()})

    def _delta(self, table: Table) -> float:
        if not self.mechanism_class.needs_delta:
            return 0.0
        return self.params["delta"] or default_delta(table)

    def _allocation(self, table: Table) -> Allocation:
        return allocate(
            table,
            self._mechanism(),
            Budget(self.epsilon, self._delta(table)),
            protect_label=self.labels == "protect",
            per=self.per,
            steps=self.params["levels"] - 1 if self.mechanism_class.takes == "categories" else _INTEGER_STEPS,
            rows=1 if table.people is None else self.rows_per_person,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The class is made at run time and has no importable name, so a pickle holds the way to make it again.
        return _rebuild, (self.mechanism_class, self.params)


_MADE: dict[type[Mechanism], type[InputNoise]] = {}


def input_pet(mechanism: type[Mechanism]) -> type[InputNoise]:
    """The PET `input:NAME`, with the mechanism's own parameters beside the shared ones. Always the same class."""
    if mechanism in _MADE:
        return _MADE[mechanism]
    fields: list[tuple[str, Any, Any]] = []
    if mechanism.needs_delta:
        doc = "The chance that ε fails, below 1/rows. By default 1e-5, or 0.1/rows if that is less."
        fields.append(("delta", float | None, param(None, doc, above=0, below=1)))
    if mechanism.takes == "categories":
        doc = "How many evenly spaced values a numeric column is rounded to, at most."
        fields.append(("levels", int, param(10, doc, at_least=2, at_most=_INTEGER_STEPS)))
    taken = {"delta", "levels", *dir(InputNoise)}
    hints, names = get_type_hints(mechanism), {}
    for own in dataclasses.fields(mechanism):
        names[own.name] = f"mechanism_{own.name}" if own.name in taken else own.name
        copied: dict[str, Any] = {key: getattr(own, key) for key in ("default", "default_factory", "metadata")}
        fields.append((names[own.name], hints[own.name], dataclasses.field(**copied)))
    namespace = {
        "__doc__": _HELP.format(name=mechanism.name, mechanism=inspect.getdoc(mechanism)),
        "name": f"input:{mechanism.name}",
        "title": "adding noise to every value",
        "mechanism_class": mechanism,
        "mechanism_params": names,
        "parts": (mechanism,),
        "requires": mechanism.requires,
        "promise": ("(ε, δ)" if mechanism.needs_delta else "ε") + "-DP for each row, or for each person",
        "panel": _PANELS.get(mechanism.name, ()),
    }
    pet = dataclasses.make_dataclass(
        f"Input{mechanism.__name__}", fields, bases=(InputNoise,), namespace=namespace, frozen=True, kw_only=True
    )
    pet.__module__ = __name__
    return _MADE.setdefault(mechanism, pet)


def _rebuild(mechanism: type[Mechanism], params: dict[str, Any]) -> InputNoise:
    return input_pet(mechanism)(**params)
