"""People with several rows in one table: synthetic people, and the attacks and metrics that read them whole."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import ANY_TASK, PET, Release
from pettk_plugins.synthesis.cart import CART

ROLES = {"group": "patient", "time": "seen"}
ON_PEOPLE = ["person-summary", "person-runs"]


def visits(people=500, seed=0):
    """Pressure drifts up by 2 a visit round a person's own level. Smokers come more often, and nobody after death."""
    rng = np.random.default_rng(seed)
    smoker = rng.random(people) < 0.4
    sizes = 1 + rng.poisson(2 + 4 * smoker)
    who = np.repeat(np.arange(people), sizes)
    frame = pd.DataFrame({"patient": 10_000 * (seed + 1) + who, "smoker": np.where(smoker, "yes", "no")[who]})
    frame["visit"] = frame.groupby("patient").cumcount() + 1
    days = pd.Series(rng.integers(60, 300, len(who))).groupby(who).cumsum() + rng.integers(0, 700, people)[who]
    frame["seen"] = pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")
    frame["age"] = (rng.uniform(30, 80, people)[who] + days / 365.25).astype(int)
    frame["pressure"] = (rng.normal(130, 15, people)[who] + 2 * frame.visit + rng.normal(0, 3, len(who))).round(1)
    dead = (frame.visit == sizes[who]) & (rng.random(people) < 0.3)[who]
    frame["state"] = np.where(dead, "dead", rng.choice(["well", "ill"], len(who)))
    return frame


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bits: 7)


def synthetic(frame, pet="synthetic:cart", **options):
    return pettk.protect(frame, pet=pet, **ROLES | options).to_frame()


def test_synthetic_people_keep_the_rules_of_a_history():
    real = visits()
    made = synthetic(real)
    people = made.groupby("patient", sort=False)
    assert list(made.columns) == list(real.columns)
    assert people.ngroups == 500
    assert not set(made.patient) & set(real.patient)
    assert people.smoker.nunique().max() == 1
    assert (made.visit == people.cumcount() + 1).all()
    gaps = people.seen.diff().dt.days.dropna()
    assert gaps.min() > 0
    assert gaps.median() == pytest.approx(180, abs=20)
    years = (made.seen - people.seen.transform("first")).dt.days / 365.25
    assert ((made.age - people.age.transform("first") - years).abs() <= 1).all()
    assert (made.state == "dead").sum() > 100
    assert not (people.state.shift() == "dead").any()
    sizes = people.size().groupby(people.smoker.first()).mean()
    assert sizes.to_dict() == pytest.approx({"no": 3, "yes": 7}, abs=0.7)
    assert people.pressure.diff().mean() == pytest.approx(2, abs=0.6)
    assert people.pressure.diff().std() < 6.5


def test_one_person_with_a_thousand_rows_has_the_say_of_one():
    real = visits(300)[["patient", "seen", "pressure", "state"]]
    days = pd.Timestamp("2016-01-01") + pd.to_timedelta(np.arange(1000), "D")
    giant = pd.DataFrame({"patient": 1, "seen": days, "pressure": 160.7, "state": "transplant"})
    made = synthetic(pd.concat([real, giant], ignore_index=True))
    assert made.groupby("patient").size().max() <= real.groupby("patient").size().nlargest(4).min()
    assert "transplant" not in set(made.state)
    assert (made.pressure == 160.7).mean() < 0.01
    assert made.pressure.mean() == pytest.approx(real.pressure.mean(), abs=4)
    assert made.groupby("patient").seen.diff().dt.days.median() > 150


def test_regular_times_stay_on_their_grid_and_clock_times_in_their_hours():
    real = visits(300)[["patient", "visit", "pressure"]]
    real["seen"] = pd.date_range("2020-01-01", periods=40, freq="MS")[real.patient % 12 + real.visit]
    made = synthetic(real)
    assert (made.seen.dt.day == 1).all()
    assert made.groupby("patient").seen.diff().dt.days.dropna().between(28, 31).all()

    real = visits(300)[["patient", "seen", "pressure"]]
    minutes = np.random.default_rng(0).integers(8 * 60, 17 * 60, len(real))
    real["seen"] = real.seen.map(pd.offsets.BDay().rollforward) + pd.to_timedelta(minutes, "min")
    made = synthetic(real)
    assert made.seen.dt.hour.between(8, 16).all()
    assert (made.seen.dt.weekday < 5).all()


def test_rows_and_a_target_are_kept_without_a_time():
    made = pettk.protect(visits(200), pet="synthetic:cart rows=700", group="patient", target="smoker").to_frame()
    assert len(made) == 700
    assert made.groupby("patient").smoker.nunique().max() == 1


def test_time_needs_people_and_an_order():
    with pytest.raises(pettk.InputError, match="name the people's column with --group"):
        pettk.inspect(visits(50), time="seen", no_group=True)
    with pytest.raises(pettk.InputError, match="'state' holds neither dates nor numbers"):
        pettk.inspect(visits(50), group="patient", time="state")


def noisy(frame, seed=0):
    rng = np.random.default_rng(seed)
    return frame.assign(
        patient=frame.patient + 500_000,
        seen=frame.seen + pd.to_timedelta(rng.integers(-10, 11, len(frame)), "D"),
        pressure=(frame.pressure + rng.normal(0, 1.5, len(frame))).round(1),
    )


def audited(release):
    return pettk.audit(visits(300, 0), visits(300, 1), release, attacks=[*ON_PEOPLE, "combined"], **ROLES).results.cells


def test_the_attacks_catch_noisy_copies_of_histories_and_of_only_the_longest():
    train, fresh = visits(300, 0), visits(300, 2)
    cell = audited(noisy(train))[-1]
    assert cell.links_read
    assert all(cell.attacks[name]["advantage"].value > 0.6 for name in ON_PEOPLE)

    longest = train[train.patient.isin(train.groupby("patient").size().nlargest(20).index)]
    exposure = audited(pd.concat([fresh, noisy(longest)]))[-1].table_exposure
    assert exposure.tpr_at_1pct_fpr.value > 0.05

    real, cell = audited(fresh)
    assert cell.risk.low <= 0
    assert not cell.table_exposure.copies_rows
    for name in ("lengths", "transitions", "person-detection"):
        assert cell.utility[name].value == pytest.approx(real.utility[name].value, abs=0.08)


def test_the_metrics_see_histories_that_were_shuffled_or_cut():
    fresh = visits(300, 2)
    mixed = fresh.assign(pressure=np.random.default_rng(0).permutation(fresh.pressure))
    real, cell = audited(mixed[mixed.visit <= 3])
    assert cell.utility["lengths"].value < 0.5
    assert cell.utility["transitions"].value > real.utility["transitions"].value + 0.15
    assert cell.utility["person-detection"].value > 0.8
    assert "pressure does not change from row to row as it should" in cell.remarks["transitions"]


@dataclass(frozen=True, kw_only=True)
class Unrelated(PET):
    name = "unrelated"
    publishes = True
    tasks = ANY_TASK

    def release(self, train, rng):
        return Release(replace(CART().release(replace(train, people=None), rng).table, people=None))


def test_linked_rows_are_recommended_only_once_an_attack_has_read_them():
    def run(attacks):
        options = {"repeats": 2, "jobs": 1, "cache": False, "max_risk": 1, "metrics": ["lengths"], **ROLES}
        return pettk.evaluate(visits(200), pets=["synthetic:cart", Unrelated()], attacks=attacks, **options)

    results = run([*ON_PEOPLE, "combined"])
    _, whole, rows = results.cells
    assert whole.links_read
    assert whole.utility["lengths"].value > 0.8
    assert "unrelated" in rows.skipped["lengths"]
    assert "a person's rows" in whole.pooled.counts
    assert "no attack read those links" not in results.to_json()
    assert "no attack read those links" in run(["nearest-record"]).to_json()


def test_a_pet_that_does_not_link_rows_says_so():
    protected = pettk.protect(visits(100), pet=Unrelated(), **ROLES)
    assert "patient" not in protected.to_frame()
    assert any("releases unrelated rows" in warning for warning in protected.warnings)


def test_a_release_that_keeps_only_its_members_means_gives_them_away():
    def people(levels, first):
        who = np.repeat(np.arange(len(levels)), 3)
        rows = pd.DataFrame(levels[who] + rng.normal(0, 0.3, (len(who), 40))).round(2).add_prefix("x")
        return rows.assign(patient=first + who, seen=np.tile([1, 2, 3], len(levels)))

    rng = np.random.default_rng(0)
    members, others, made = rng.normal(size=(100, 40)), rng.normal(size=(100, 40)), rng.normal(size=(2000, 40))
    real = people(members, 1000), people(others, 2000)
    leak, none = (
        pettk.audit(*real, people(made + shift, 10_000), attacks="person-moments", **ROLES).attacks
        for shift in (members.mean(axis=0), 0)
    )
    assert leak["person-moments"]["attack-auc"].low > 0.5 > none["person-moments"]["attack-auc"].low
