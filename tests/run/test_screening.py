from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.components.registry import registry
from pettk.results.records import Cell
from pettk.run import screening
from pettk_plugins.synthesis.cart import CART

QUICK = {"target": "y", "jobs": 1, "attacks": ["rmia", "exact-match", "marginals"], "repeats": 6}


def table(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3)).round(2)
    return pd.DataFrame(x, columns=[*"abc"]).assign(y=np.where(x @ [1, 1, 0.5] + rng.normal(size=rows) > 0, "p", "q"))


@pytest.fixture(scope="module", autouse=True)
def small_panel():
    """One quick PET of each sort."""
    kept = {"anonymize:mondrian", "dp:logistic", "synthetic:cart"}
    with pytest.MonkeyPatch.context() as patch:
        for pet in registry().components("pets"):
            if pet.name not in kept:
                patch.setattr(pet, "panel", ())
                patch.setattr(pet, "reserve", ())
        yield


@pytest.fixture(scope="module")
def screened(small_panel):
    return pettk.evaluate(table(2000), cache=False, **QUICK)


@pytest.fixture(scope="module")
def whole(small_panel):
    return pettk.evaluate(table(2000), cache=False, screening=False, **QUICK)


def test_screening_chooses_what_the_whole_panel_does_from_the_same_figures(screened, whole):
    assert screened.recommendation.cell == whole.recommendation.cell is not None
    assert not any(cell.screened for cell in whole.cells)
    assert {cell.pet for cell in screened.cells if cell.screened} >= {"anonymize:mondrian"}
    for quick, full in zip(screened.cells, whole.cells, strict=True):
        if not quick.screened:
            assert replace(quick, seconds={}) == replace(full, seconds={})


def test_a_screened_cell_is_never_shown_as_safe(screened):
    advice = screened.recommendation
    for index, cell in enumerate(screened.cells):
        if cell.screened:
            assert (cell.risk.high, cell.baseline, index in advice.frontier) == (1, False, False)
            assert advice.ruled_out[index]
    assert "--no-screening" in screened._repr_html_()


def test_a_screened_table_is_attacked_itself_and_a_model_only_where_it_is_what_goes(screened):
    rough = [cell for cell in screened.cells if cell.screened and cell.publishes]
    assert {(bool(cell.table_risk), bool(cell.model_risk)) for cell in rough} == {(True, False)}
    models = pettk.evaluate(table(2000), cache=False, share="model", **QUICK)
    assert all(cell.model_risk for cell in models.cells if cell.status == "ok")


def test_where_two_rounds_give_the_baseline_no_figure_no_rival_is_dismissed(monkeypatch, whole):
    rough = Cell.as_screened
    monkeypatch.setattr(Cell, "as_screened", lambda cell: rough(replace(cell, utility={}) if cell.baseline else cell))
    advice = pettk.evaluate(table(2000), cache=False, **QUICK).recommendation
    assert advice.cell == whole.recommendation.cell
    assert ("screened",) not in advice.rules


def test_a_screened_cell_is_no_evidence(screened, tmp_path):
    screened.save(tmp_path)
    with pytest.raises(pettk.InputError, match="in full"):
        pettk.protect(table(2000), target="y", pet="anonymize:mondrian k=5", evidence=tmp_path / "results.json")


def test_where_nothing_qualifies_the_closest_gets_every_round():
    results = pettk.evaluate(table(2000), cache=False, share="table", max_risk=0, **QUICK)
    advice = results.recommendation
    assert advice.cell is None
    assert not results.cells[advice.closest].screened


def test_named_pets_and_small_tables_are_not_screened():
    for rows, pets in ((2000, "dp:logistic epsilon=0.5,10"), (300, None)):
        comparison = pettk.preview(table(rows), pets=pets, cache=False, **QUICK)
        full = pettk.preview(table(rows), pets=pets, cache=False, screening=False, **QUICK)
        assert comparison.tasks == full.tasks


def test_a_repeated_run_finds_every_stage_in_the_cache():
    first = pettk.evaluate(table(2000), max_epsilon=4, **QUICK)
    plan = pettk.preview(table(2000), max_epsilon=4, **QUICK)
    assert (plan.tasks, plan.forecast.seconds, {cell.status for cell in plan.cells}) == (0, 0, {"cached"})
    assert pettk.evaluate(table(2000), max_epsilon=4, **QUICK).cells == first.cells


def run_until(monkeypatch, stop, **options):
    """A run whose time is short, and ends when `stop` first holds for what is about to be measured."""
    now, measure = [0], screening.Comparison._measure

    def timed(self, plan, wanted, *, progress):
        now[0] += 10 * bool(stop(self, plan))
        measure(self, plan, wanted, progress=progress)

    monkeypatch.setattr("pettk.run.schedule.clock", lambda: now[0])
    monkeypatch.setattr(screening.Comparison, "_measure", timed)
    return pettk.evaluate(table(2500), cache=False, time_limit=1, **QUICK, **options)


def test_under_a_time_limit_every_family_is_judged_on_a_sample_first(monkeypatch, tmp_path):
    results = run_until(monkeypatch, lambda comparison, _: not comparison.trial)
    results.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "reached its time limit" in page
    assert "Not finished" not in page
    assert (results.data.rows, results.run.stopped, results.run.unfinished) == (2500, "time limit", ())
    assert {cell.sample for cell in results.cells} == {1000}
    assert {cell.pet.partition(":")[0] for cell in results.cells if cell.risk} >= {"anonymize", "dp", "synthetic"}
    assert results.recommendation.cell is not None
    assert "of a sample of 1,000" in results.recommendation.reason


def test_the_time_left_goes_to_the_leaders_on_all_rows(monkeypatch):
    results = run_until(monkeypatch, lambda comparison, plan: not comparison.trial and plan is not comparison.plan)
    chosen = results.cells[results.recommendation.cell]
    assert (chosen.sample, chosen.screened) == (None, False)
    assert {cell.sample for cell in results.cells if cell.baseline} == {None}
    assert {cell.sample for cell in results.cells if cell.pet == "anonymize:mondrian"} == {1000}


def test_a_slow_winner_on_the_sample_does_not_keep_a_quick_tie_from_all_rows(monkeypatch):
    now, release = [0], CART.release

    def slow(self, train, rng):
        now[0] += 10 * (len(train) > 1000)
        return release(self, train, rng)

    monkeypatch.setattr("pettk.run.schedule.clock", lambda: now[0])
    monkeypatch.setattr(CART, "release", slow)
    monkeypatch.setattr("pettk.results.recommendation._MARGIN", 0.05)
    monkeypatch.setattr("pettk.results.recommendation._RISK_MARGIN", 1)
    monkeypatch.setattr(Cell, "epsilon", property(lambda cell: float(cell.pet != "synthetic:cart")))
    results = pettk.evaluate(table(2500), cache=False, time_limit=1, max_risk=0.6, **QUICK)
    chosen = results.cells[results.recommendation.cell]
    assert (results.run.stopped, chosen.pet, chosen.sample) == ("time limit", "dp:logistic", None)


def test_a_private_model_that_was_a_little_behind_on_the_sample_is_a_leader(monkeypatch):
    leaders, worth = screening.Comparison._leaders, {"synthetic:cart": 0.9, "dp:logistic": 0.88}
    found = []
    monkeypatch.setattr(screening.Ranking, "worth", lambda _, cell: worth.get(cell.pet, 0.5))
    monkeypatch.setattr(screening.Comparison, "_leaders", lambda trial: found.extend(leaders(trial)) or found)
    results = run_until(monkeypatch, lambda comparison, _: not comparison.trial, max_risk=0.6)
    pets = [results.cells[at].pet for at in found]
    assert (pets[0], {*pets}) == ("synthetic:cart", {*worth})


def test_without_the_cache_no_release_is_made_twice(monkeypatch):
    made, release = [], CART.release

    def counted(self, train, rng):
        made.append((self, train.values.tobytes()))
        return release(self, train, rng)

    monkeypatch.setattr(CART, "release", counted)
    pettk.evaluate(table(2000), cache=False, share="table", **QUICK)
    assert len(set(made)) == len(made) > 2 * len(CART.panel)
