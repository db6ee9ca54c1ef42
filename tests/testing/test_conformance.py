"""Every built-in passes the checks that we give to plugin authors, and the checks catch what they claim to."""

import dataclasses
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given as given_example
from hypothesis import settings
from hypothesis import strategies as st

import pettk
from pettk import testing
from pettk.api import (
    ANY_TASK,
    PET,
    PREDICTION,
    Attack,
    Column,
    Guarantee,
    Incompatible,
    Judgement,
    Mechanism,
    Model,
    Prepared,
    RecipientMetric,
    Release,
    Scores,
    Step,
    Table,
    UtilityMetric,
    given,
)
from pettk.components.registry import BASES, registry
from pettk.protocol.choices import default_model

SMALL = {"epochs": 2, "steps": 6, "trees": 4}
SMALL_DATA = {"rows": 300, "columns": 20}
BUILT_IN = [entry.component for kind in BASES for entry in registry().entries(kind) if entry.package == "pettk"]


def small(component):
    settings = SMALL_DATA if component.kind == "datasets" else SMALL
    return dataclasses.replace(component, **{key: settings[key] for key in settings.keys() & component.params.keys()})


def test_no_built_in_plugin_is_broken():
    assert registry().problems == []


@pytest.mark.parametrize("kind", [kind for kind in BUILT_IN if kind.kind != "datasets"], ids=lambda kind: kind.name)
def test_built_in_conforms(kind):
    component = small(kind())
    if isinstance(component, PET):
        testing.check_pet(component, small(default_model(component)))
        return
    testing.check(component)


class HalfNoise(Mechanism):
    """Laplace noise of half the scale."""

    name = "half"

    def randomize(self, values, domain, budget, rng):
        return domain.clip(values) + rng.laplace(scale=domain.l1_diameter / budget.epsilon / 2, size=values.shape)


class Unclipped(Mechanism):
    """Trusts its input."""

    name = "unclipped"

    def randomize(self, values, domain, budget, rng):
        return values + rng.laplace(scale=domain.l1_diameter / budget.epsilon, size=values.shape)


class Unseeded(PET):
    """Draws its own entropy."""

    name = "unseeded"

    def release(self, train, rng):
        return Release(train.take(np.random.default_rng().permutation(len(train))))


class FalseK(PET):
    """Claims k and does nothing."""

    name = "false-k"

    def guarantee(self, train, model=None):
        return Guarantee(kind="k-anonymity", k=5)

    def release(self, train, rng):
        return Release(train)


class Forgetful(Step):
    """Takes a column away, and does not give it back."""

    name = "forgetful"

    def prepare(self, train, pet, guarantee, budget, rng):
        return Prepared(train.select(train.names[1:]))


class Brittle(Model):
    """Assumes two classes."""

    name = "brittle"

    def fit(self, table, rng):
        return lambda rows: np.full((len(rows), 2), 0.5)


class Backwards(Attack):
    """Scores members lower."""

    name = "backwards"

    def score(self, evidence, rng):
        return Scores(-given(evidence.predictions).max(axis=1))


class Errors(UtilityMetric):
    """Does not say that lower is better."""

    name = "errors"

    def measure(self, predictions):
        return float(np.mean(predictions.predicted != predictions.labels))


class ClassesOnly(Model):
    """Declares regression, and gives probabilities all the same."""

    name = "classes-only"
    tasks = PREDICTION

    def fit(self, table, rng):
        return lambda rows: np.full((len(rows), max(len(table.classes), 2)), 1 / max(len(table.classes), 2))


class NeedsClasses(PET):
    """Declares every task, and assumes a second class."""

    name = "needs-classes"
    tasks = ANY_TASK

    def release(self, train, rng):
        return Release(train.with_rows(train.values, np.ones_like(train.labels)))


class Residuals(UtilityMetric):
    """Does not say that lower is better, in a regression."""

    name = "residuals"
    tasks = frozenset({"regression"})

    def measure(self, predictions):
        return float(np.abs(predictions.predicted - predictions.labels).mean())


class OneValue(RecipientMetric):
    """Ignores the resamples."""

    name = "one-value"

    def judge(self, samples, rng):
        return Judgement(np.ones(1))


class MeanGap(RecipientMetric):
    """Does not say that lower is better."""

    name = "mean-gap"

    def judge(self, samples, rng):
        gap = abs(samples.release.values[:, 0].mean() - samples.holdout.values[:, 0].mean())
        return Judgement(np.full(len(samples.weights), gap))


class Undecorated(Errors):
    """Its parameter is no field."""

    weight: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Silent(Errors):
    pass


@pytest.mark.parametrize(
    ("component", "complaint"),
    [
        (HalfNoise, "claims ε = 1"),
        (Unclipped, "must clip"),
        (Unseeded, "randomness from `rng`"),
        (FalseK, "not 5-anonymous"),
        (Forgetful, "did not give back the columns"),
        (Brittle, "a class of three rows"),
        (Backwards, "does not score members higher"),
        (Errors, "higher is better"),
        (ClassesOnly, "rows x 1"),
        (NeedsClasses, "label that is no class"),
        (Residuals, "higher is better"),
        (OneValue, "one value for each resample"),
        (MeanGap, "higher is better"),
        (Undecorated, "needs @dataclass"),
        (Silent, "needs a docstring"),
    ],
)
def test_a_flawed_component_is_caught(component, complaint):
    with pytest.raises(Exception, match=complaint):
        testing.check(component)


@pytest.mark.parametrize("task", ["classification", "regression", "none"])
def test_the_tables_are_of_the_task_that_was_asked_for(task):
    tables = [testing.example_table(task=task), *testing.awkward_tables(task).values()]
    assert {table.task for table in tables} == {task}
    assert any(table.people is not None for table in tables)


@st.composite
def generated_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, classes = draw(st.integers(24, 120)), draw(st.integers(2, 4))
    names = draw(st.lists(st.text(min_size=1, max_size=6), min_size=2, max_size=5, unique=True))
    columns, values = [], []
    for name in names[1:]:
        distinct = draw(st.sampled_from([1, 2, 5, 40]))
        cells = rng.integers(distinct, size=rows).astype(float)
        if draw(st.booleans()):
            step, start = draw(st.sampled_from([(1, 0), (0.25, -3), (1e6, 1e12), (1e-7, 0)]))
            cells = start + step * cells
            columns.append(Column(name=name, kind="numeric", decimals={0.25: 2, 1e-7: None}.get(step, 0)))
        else:
            columns.append(Column(name=name, kind="categorical", categories=tuple(map(str, range(distinct)))))
        cells[rng.random(rows) < draw(st.sampled_from([0, 0, 0.3, 0.9]))] = np.nan
        values.append(cells)
    labels = np.concatenate([np.arange(classes), rng.choice(classes, rows - classes, p=rng.dirichlet([0.4] * classes))])
    return Table(
        columns=tuple(columns),
        values=np.column_stack(values),
        labels=labels,
        classes=tuple("abcd"[:classes]),
        target=names[0],
    ).narrowed()


def statuses_on_generated_tables(pet):
    statuses = []

    @settings(max_examples=6)
    @given_example(table=generated_tables())
    def run(table):
        options = {"attacks": [], "metrics": ["accuracy"], "repeats": 1, "jobs": 1, "cache": False}
        if "classification" not in pet.tasks:
            amount = Column(name=table.target, kind="numeric", decimals=0)
            values = np.c_[table.values, table.labels]
            table, options["metrics"] = Table(columns=(*table.columns, amount), values=values, target=amount.name), []
        model = small(default_model(pet, table.task))
        cell = pettk.evaluate(table.narrowed(), pets=[pet], models=[model], **options).cells[-1]
        assert cell.status == "ok" or (cell.status == "incompatible" and cell.reason), cell.reason
        assert not cell.errors
        statuses.append(cell.status)

    run()
    return statuses


@pytest.mark.parametrize("kind", [kind for kind in BUILT_IN if kind.kind == "pets"], ids=lambda kind: kind.name)
def test_every_pet_runs_on_generated_tables(kind):
    statuses = statuses_on_generated_tables(small(kind(k=2) if "k" in kind().params else kind()))
    assert 2 * statuses.count("ok") >= len(statuses)


class Declining(PET):
    """Takes no table at all."""

    name = "declining"

    def release(self, train, rng):
        raise Incompatible("no")


def test_a_pet_that_declines_every_table_does_not_pass():
    assert set(statuses_on_generated_tables(Declining())) == {"incompatible"}
    with pytest.raises(Incompatible):
        testing.check(Declining)
