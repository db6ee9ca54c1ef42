"""One recipe makes what is attacked and what is written."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import (
    ANY_TASK,
    PET,
    Budget,
    Column,
    Dial,
    Guarantee,
    Incompatible,
    Prepared,
    Release,
    ReleaseMetric,
    Step,
    Table,
    param,
    read_table,
)
from pettk.protocol.recipe import Recipe

QUICK = {"models": "naive-bayes", "attacks": [], "repeats": 2, "jobs": 1}


def table(rows=200):
    rng = np.random.default_rng(0)
    seen = pd.Timestamp("2020-01-01 08:00") + pd.to_timedelta(rng.integers(500_000, size=rows), "min")
    return pd.DataFrame(
        {
            "age": rng.integers(18, 85, rows),
            "pulse": rng.normal(70, 9, rows).round(1),
            "seen": seen.strftime("%Y-%m-%d %H:%M"),
            "outcome": rng.choice(["a", "b", "c"], rows),
        }
    )


def test_each_step_must_give_back_its_own_columns_and_their_lists_are_joined():
    class Narrow(Step):
        name, order = "narrow", 90

        def prepare(self, train, pet, guarantee, budget, rng):
            return Prepared(train.select(train.names[1:]))

    class Saying(Step):
        name = "saying"

        def states(self, release, prepared):
            return {"remarks": ["one"], "count": 1}

    jobs = [(declared(), np.random.default_rng(0))]
    with pytest.raises(ValueError, match="narrow did not give back the columns"):
        Recipe(pet=Jitter(), steps=(Saying(), Narrow())).make(jobs)
    (made,) = Recipe(pet=Jitter(), steps=(Saying(), Saying())).make(jobs)
    assert made.stated == {"remarks": ["one", "one"], "count": 1}


def declared():
    real = read_table(table(), target="outcome")
    return replace(real, columns=tuple(replace(one, declared=True) for one in real.columns), classes_declared=True)


@dataclass(frozen=True, kw_only=True)
class Jitter(PET):
    """Too little noise to outlast the rounding of a file."""

    name = "jitter"
    tasks = ANY_TASK
    publishes = True

    def release(self, train, rng):
        values = train.values + rng.uniform(-1e-4, 1e-4, train.values.shape)
        return Release(train.with_rows(values, train.labels), np.arange(len(train)))


def test_a_release_is_measured_as_it_will_be_written():
    class Moved(ReleaseMetric):
        name = "moved"

        def measure(self, train, release, rng):
            return float(np.median(np.abs(release.table.values - train.values[release.sources]), axis=0).max())

    (made,) = Recipe(pet=Jitter()).make([(declared(), np.random.default_rng(0))])
    assert np.abs(made.table.values - declared().values).max() < 1e-9
    cell = pettk.evaluate(declared(), pets=[Jitter()], metrics=[Moved()], **QUICK).cells[-1]
    assert cell.utility["moved"].value < 1e-9


@dataclass(frozen=True, kw_only=True)
class Claimed(PET):
    name = "claimed"
    publishes = True
    dial = Dial("epsilon", "lower", (0.01, 100))
    epsilon: float = param(4.0, "ε")

    def guarantee(self, train, model=None):
        return Guarantee(kind="dp", epsilon=self.epsilon, delta=1e-8, neighbours="replace", exact=True)

    def release(self, train, rng):
        return Release(train, np.arange(len(train)), {"epsilon": self.epsilon})


class Undialled(Claimed):
    dial = None


class Costly(Step):
    name = "costly"
    keeps_dp = True

    def spends(self, train, pet, guarantee):
        return Budget(1.0, 2e-8)


@pytest.mark.parametrize(("pet", "own", "whole"), [(Claimed(), 3, 4), (Undialled(), 4, 5)])
def test_what_a_step_spends_is_in_the_stated_guarantee(pet, own, whole):
    cell = pettk.evaluate(declared(), pets=[pet], steps=[Costly()], metrics="accuracy", **QUICK).cells[-1]
    assert (cell.details["epsilon"], cell.guarantee.epsilon) == (own, whole)
    assert cell.guarantee.delta == pytest.approx(3e-8)
    assert pettk.protect(declared(), pet=pet, steps=[Costly()]).guarantee == cell.guarantee


class WithoutA(Step):
    name = "without-a"

    def prepare(self, train, pet, guarantee, budget, rng):
        kept = np.flatnonzero(train.labels > 0)
        rest = train.take(kept)
        return Prepared(replace(rest, labels=rest.labels - 1, classes=rest.classes[1:]), kept, notes=("no a",))


def test_no_dp_is_stated_over_a_step_that_does_not_keep_it_or_over_domains_from_the_rows():
    with pytest.raises(Incompatible, match="without-a"):
        pettk.protect(declared(), pet=Claimed(), steps=[WithoutA()])
    with pytest.raises(Incompatible, match="needs public bounds"):
        Recipe(pet=Claimed()).make([(read_table(table(), target="outcome"), np.random.default_rng(0))])
    cells = pettk.evaluate(table(), target="age", bins=3, pets=[Claimed(), Jitter()], **QUICK).cells
    assert [cell.status for cell in cells] == ["ok", "incompatible", "ok"]
    with pytest.raises(pettk.InputError, match="--bins"):
        pettk.protect(table(), target="age", bins=3, pet=Claimed())


def test_a_step_may_leave_a_class_out():
    real = declared()
    (made,) = Recipe(pet=Jitter(), steps=(WithoutA(),)).make([(real, np.random.default_rng(0))])
    assert np.array_equal(made.table.labels + 1, real.labels[made.sources])
    options = {"pets": [Jitter()], "steps": [WithoutA()], "metrics": ["recall"], "positive": "a"}
    cell = pettk.evaluate(real, **options, **QUICK).cells[-1]
    assert (cell.status, cell.utility["recall"].value, "no a" in cell.notes) == ("ok", 0, True)
    assert set(pettk.protect(real, pet=Jitter(), steps=[WithoutA()]).to_frame().outcome) == {"b", "c"}


def test_a_step_or_its_option_that_does_not_apply_is_refused():
    with pytest.raises(pettk.InputError, match="--find-domain does not apply"):
        pettk.protect(table(), pet="anonymize:mondrian", find_domain=0.2)


def test_a_table_needs_no_labels_and_says_which_columns_have_roles():
    columns = tuple(Column(name=name, kind="numeric") for name in ("day", "stands for", "pulse"))
    made = Table(
        columns=columns, values=np.ones((4, 3)), people=np.arange(4), person="id", time="day", weight="stands for"
    )
    assert (len(made), made.task, made.features.names) == (4, "none", ("day", "pulse"))
    assert {role: made.roles[role] for role in ("person", "time", "weight")} == {
        "person": ("id",),
        "time": ("day",),
        "weight": ("stands for",),
    }


class Linking(PET):
    name = "linking"
    tasks = ANY_TASK
    publishes = links_rows = True

    def release(self, train, rng):
        return Release(train.with_rows(rng.permuted(train.values, axis=0), train.labels, train.people))


def test_a_release_can_carry_people_under_fresh_keys(tmp_path):
    frame = table().assign(patient=np.repeat(np.arange(7000, 7050), 4))
    pettk.protect(frame, group="patient", pet=Linking(), out=tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").patient.value_counts().to_dict() == dict.fromkeys(range(1, 51), 4)
    assert "patient" not in pettk.protect(frame, group="patient", pet=Jitter()).to_frame()
    results = pettk.evaluate(frame, group="patient", pets=[Linking()], attacks="nearest-record", repeats=2, jobs=1)
    assert any("links a person's rows" in why for why in results.recommendation.objections(1))
