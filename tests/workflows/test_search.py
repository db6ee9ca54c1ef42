"""Searching a dial, and stopping at a time limit."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import PET, Dial, Model, param
from pettk.testing import example_table
from pettk.workflows.search import _Search

TABLE = example_table(600)
QUICK = {"models": "naive-bayes", "attacks": "rmia", "metrics": ["accuracy", "advantage"], "jobs": 1, "cache": False}


@dataclass(frozen=True, kw_only=True)
class Bent(Model):
    """It guesses unless `level` is past a known edge, and from `leaks` on it knows its training rows."""

    name = "bent"
    model: Model
    works: bool
    leaks: bool

    def fit(self, table, rng):
        predict, seen = (
            self.model.fit(table, rng),
            {row[2]: label for row, label in zip(table.values, table.labels, strict=True)},
        )

        def bent(rows):
            outputs = predict(rows) if self.works else np.full((len(rows), 2), 0.5)
            known = np.array([seen.get(row[2], -1) for row in rows.values]) if self.leaks else np.full(len(rows), -1)
            return np.where(known[:, None] < 0, outputs, np.eye(2)[known])

        return bent


@dataclass(frozen=True, kw_only=True)
class Stranger(PET):
    name = "stranger"
    dial = Dial("fuzz", "higher", (1, 1000))
    fuzz: int = param(10, "More is safer.", at_least=1)

    def adapt(self, model):
        return Bent(model=model, works=self.fuzz <= 45, leaks=self.fuzz < 7)


def test_a_strangers_dial_is_walked_to_its_edge_with_few_probes():
    results = pettk.search(TABLE, pets=[Stranger], min_utility=0.9, **QUICK)
    chosen = results.cells[results.recommendation.cell]
    assert (chosen.pet_params["fuzz"], chosen.stage, results.run.kind) == (40, "confirmed", "search")
    assert chosen.utility["auc"].low >= 0.9 * results.cells[0].utility["auc"].value
    assert len(results.cells) <= 8
    useless = [i for i, cell in enumerate(results.cells) if cell.stage == "glanced" and cell.pet_params["fuzz"] > 45]
    assert useless
    assert all("may keep only" in results.recommendation.ruled_out[i][0] for i in useless)
    assert "outside any ε" in " ".join(results.recommendation.notes)
    # The figures of the winner are not those on which it was chosen.
    same_splits = pettk.evaluate(TABLE, pets=[Stranger(fuzz=40)], **QUICK).cells[1]
    assert same_splits.utility["auc"].value != chosen.utility["auc"].value


def test_without_a_goal_it_walks_to_the_edge_of_the_limit():
    results = pettk.search(TABLE, pets=[Stranger], max_risk=0.2, **QUICK)
    risks = {cell.pet_params["fuzz"]: cell.risk.high for cell in results.cells[1:]}
    assert risks[6] > 0.2 > risks[8]
    # From 7 to 45 all are equally useful, and a tie goes to the more protective.
    assert 8 < results.cells[results.recommendation.cell].pet_params["fuzz"] <= 45
    assert "pettk.private_model" in results.recommendation.command


@dataclass(frozen=True, kw_only=True)
class Dulled(Model):
    """It guesses on a share of the rows."""

    name = "dulled"
    model: Model
    share: float

    def fit(self, table, rng):
        predict = self.model.fit(table, rng)
        return lambda rows: np.where(np.random.default_rng(0).random((len(rows), 1)) < self.share, 0.5, predict(rows))


@dataclass(frozen=True, kw_only=True)
class Peaked(Stranger):
    """Best at 16, a little worse below it, and useless from 50 on."""

    def adapt(self, model):
        return Dulled(model=model, share=1 if self.fuzz >= 50 else 0.1 + 0.04 * abs(np.log(self.fuzz / 16)))


def test_a_peak_is_found_although_the_least_protective_setting_fails():
    plain, best = pettk.evaluate(TABLE, pets=[Peaked(fuzz=16)], **QUICK).cells
    goal = best.utility["auc"].low / plain.utility["auc"].value - 1e-9
    results = pettk.search(TABLE, pets=[Peaked], min_utility=goal, max_risk=0.5, **QUICK)
    assert results.cells[-1].pet_params["fuzz"] == 1
    assert "may keep only" in results.recommendation.ruled_out[-1][0]
    assert 10 <= results.cells[results.recommendation.cell].pet_params["fuzz"] <= 25


def test_without_a_goal_a_more_protective_setting_wins_if_it_is_more_useful():
    results = pettk.search(TABLE, pets=[Peaked], max_risk=0.5, **QUICK)
    assert results.cells[results.recommendation.cell].pet_params["fuzz"] >= 5


def test_the_baseline_is_fitted_once_for_each_set_of_splits(monkeypatch):
    started = []
    monkeypatch.setattr("pettk.run.progress.ProgressBar.started", lambda _, task: started.append(task.label))
    pettk.search(TABLE, pets=[Stranger], min_utility=0.9, **QUICK)
    assert started.count("fitting naive-bayes with none") == 2 + 8 + 8


def test_a_winner_that_fails_on_fresh_splits_gives_way_to_the_next():
    @dataclass(frozen=True, kw_only=True)
    class Lucky(Stranger):
        def adapt(self, model):
            tried.append(self.fuzz)
            # At 40 it works while it is probed, and no longer.
            return Bent(
                model=model, works=self.fuzz < 40 or (self.fuzz == 40 and tried.count(40) <= passes), leaks=False
            )

    tried, passes = [], 99
    pettk.search(TABLE, pets=[Lucky], min_utility=0.9, **QUICK)
    passes = tried.count(40) - 1
    tried.clear()
    results = pettk.search(TABLE, pets=[Lucky], min_utility=0.9, **QUICK)
    assert results.cells[results.recommendation.cell].pet_params["fuzz"] == 32
    failed = next(index for index, cell in enumerate(results.cells) if cell.pet_params.get("fuzz") == 40)
    assert "may keep only" in results.recommendation.ruled_out[failed][0]


def test_a_winner_that_falls_behind_on_fresh_splits_loses_to_its_rival(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Lucky(Stranger):
        name = "lucky"

        def adapt(self, model):
            return Dulled(model=model, share=0.5 * bool(confirming))

    @dataclass(frozen=True, kw_only=True)
    class Steady(Stranger):
        def adapt(self, model):
            return Dulled(model=model, share=0.2)

    confirming, confirm = [], _Search._confirm
    monkeypatch.setattr(_Search, "_confirm", lambda search: confirming.append(True) or confirm(search))
    results = pettk.search(TABLE, pets=[Lucky, Steady], max_risk=0.5, **QUICK)
    advice = results.recommendation
    confirmed = {cell.pet: at for at, cell in enumerate(results.cells) if cell.stage == "confirmed"}
    assert advice.cell == confirmed["stranger"]
    assert advice.ruled_out[confirmed["lucky"]] == ()


def test_a_goal_that_nothing_meets_is_said_and_gives_a_report(cli, tmp_path):
    words = ["--pet", "dp:naive-bayes", "--min-utility", 1, "--repeats", 2, "--jobs", 1, "--out", tmp_path]
    status, out, _ = cli("search", *words)
    assert (status, out.splitlines()[0]) == (0, "No choice qualifies")
    assert "Ask for less than --min-utility" in " ".join(out.split())
    assert "with a PET and the default attacks" not in " ".join(out.split())
    assert "As the setting changes" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves one second with each task that ends."""
    now = [0]
    monkeypatch.setattr("pettk.run.schedule.clock", lambda: now[0])
    monkeypatch.setattr("pettk.run.progress.ProgressBar.finished", lambda *_: now.__setitem__(0, now[0] + 1))
    return now


def test_at_the_time_limit_every_family_has_an_answer_and_the_rest_is_named(ticking, cli, tmp_path):
    pets = ["dp:naive-bayes epsilon=10,20,30,40", "gradient:laplace"]
    options = QUICK | {"models": None, "repeats": 4, "max_risk": 0.3}
    whole = pettk.evaluate(TABLE, pets=pets, **options)
    tasks, ticking[0] = ticking[0], 0
    results = pettk.evaluate(TABLE, pets=pets, time_limit=tasks - 8, **options)
    assert ticking[0] == tasks - 8
    assert results.run.stopped == "time limit"
    assert (
        {*results.run.unfinished}
        == {cell.label for cell in whole.cells} - {cell.label for cell in results.cells}
        != set()
    )
    assert results.cells[results.recommendation.cell].pet == "dp:naive-bayes"
    ticking[0] = 0
    status, out, _ = cli("evaluate", "--time-limit", 1, "--jobs", 1, "--no-cache", "--out", tmp_path)
    assert (status, "reached its time limit" in out, (tmp_path / "report.html").exists()) == (0, True, True)


def test_a_family_gets_its_first_answer_before_another_gets_its_second(ticking):
    pets = ["anonymize:mondrian k=5,10,20", "input:laplace epsilon=1,2,3"]
    options = QUICK | {"models": "naive-bayes", "repeats": 2}
    pettk.evaluate(TABLE, pets=[pet.partition(",")[0] for pet in pets], **options)
    tasks, ticking[0] = ticking[0], 0
    results = pettk.evaluate(TABLE, pets=pets, time_limit=tasks, **options)
    assert sorted(cell.pet for cell in results.cells) == ["anonymize:mondrian", "input:laplace", "none"]


def test_ctrl_c_writes_what_has_finished(cli, tmp_path, monkeypatch):
    count = itertools.count()

    def finished(*_):
        if next(count) == 13:
            raise KeyboardInterrupt

    monkeypatch.setattr("pettk.run.progress.ProgressBar.finished", finished)
    words = ["--pet", "dp:naive-bayes epsilon=30,40,50", "--attack", "rmia", "--repeats", 4, "--max-risk", 0.3]
    assert cli("evaluate", *words, "--model", "naive-bayes", "--jobs", 1, "--no-cache", "--out", tmp_path)[0] == 130
    results = pettk.Results.load(tmp_path / "results.json")
    assert (results.run.stopped, results.recommendation.cell, len(results.run.unfinished)) == ("interrupted", 1, 2)


def test_a_sample_takes_whole_people_and_says_what_that_does():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"who": np.arange(900) // 7, "x": rng.normal(size=900), "y": rng.choice([*"ab"], 900)})
    plan = pettk.preview(frame, target="y", group="who", sample=300)
    assert plan.data.rows in (294, 298)
    assert (plan.run.sampled_from, "less risk" in plan.data.warnings[0]) == (900, True)
    assert plan.data.fingerprint == pettk.preview(frame, target="y", group="who").data.fingerprint


def test_the_forecast_grows_with_the_rows_and_names_the_flags_that_cut_it():
    small, large = (pettk.preview(example_table(rows), jobs=2, cache=False).forecast for rows in (2000, 40_000))
    assert (large.seconds > 3 * small.seconds, large.megabytes > small.megabytes) == (True, True)
    assert "--sample" in large.words
