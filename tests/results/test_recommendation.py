import math
import shlex
from dataclasses import replace

import numpy as np
import pytest

import pettk
from pettk.api import Guarantee, InputError, Judgement
from pettk.base.estimates import Estimate
from pettk.data.summary import DataSummary
from pettk.protocol.judging import common_remarks
from pettk.results.recommendation import Ranking, recommend, with_baselines
from pettk.results.records import Cell, RunSummary
from pettk.results.subgroups import Subgroup
from pettk.risk.records import DPCheck, Exposure, Risk

METRIC = "balanced-accuracy"
DATA = DataSummary(rows=1000, target="y", classes={"a": 700, "b": 300}, columns={"x": "numeric"})
RUN = RunSummary(
    headline=METRIC, unitless=(METRIC,), majority={METRIC: 0.5}, data_options={"data": "my file.csv", "target": "y"}
)
DP = Guarantee(kind="dp", epsilon=1, delta=0, neighbours="replace", caveats=("bounds-from-data",))


def risk(value):
    return Risk(value, max(value - 0.03, 0), value + 0.03, "lira")


SOUND = Exposure(strong=True, tpr_at_1pct_fpr=risk(0.01), inference=risk(0.01), copies_rows=False)


def cell(utility, exposed=0.02, utility_of=None, **changes):
    made = Cell(
        pet="pet",
        pet_params={},
        pet_label="pet k=5",
        model="forest",
        model_params={},
        status="ok",
        publishes=True,
        utility=utility_of or {METRIC: Estimate(utility, utility - 0.03, utility + 0.03)},
        risk=risk(exposed),
        model_exposure=SOUND,
        table_exposure=SOUND,
    )
    return replace(made, **changes)


def baseline(utility, exposed):
    return cell(utility, exposed, pet="none", pet_label="none", baseline=True, publishes=False, table_exposure=None)


def advise(*cells, run=RUN, **options):
    return recommend(cells, DATA, run, **options)


def test_the_upper_end_of_the_risk_decides():
    cells = baseline(0.8, 0.6), cell(0.75, 0.14), cell(0.7, 0.11), cell(0.6, 0.0)
    advice = advise(*cells)
    assert advice.cell == 2
    assert advice.ruled_out[1] == ("its risk could be as high as 0.170, where the limit is 0.15",)
    assert advise(*cells, max_risk=0.18).cell == 1
    for words in (
        "0.700, against 0.800 for forest with no PET and 0.500",
        "half the rows",
        "outside any ε",
        "no formal guarantee",
    ):
        assert words in advice.reason
    assert advice.reason.count(". ") == 2


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"table_exposure": replace(SOUND, copies_rows=True)}, "copies real rows"),
        ({"table_exposure": replace(SOUND, copies_rows=None)}, "not tested for copied rows"),
        ({"table_exposure": None}, "no strong attack ran on its table"),
        ({"model_exposure": replace(SOUND, strong=False)}, "no strong attack ran on its model"),
        ({"model_exposure": replace(SOUND, tpr_at_1pct_fpr=risk(0.03))}, "from the model could be as high as 6.0%"),
        ({"table_exposure": replace(SOUND, inference=risk(0.2))}, "hidden value is 0.200"),
        ({"risk": None}, "risk is unknown"),
        ({"tested_on": "released"}, "tested on released data"),
        ({"utility": {METRIC: Estimate(0.9, 0.5, 1)}}, "majority class"),
        ({"utility": {}}, "utility is unknown"),
        ({"errors": {"lira": "boom"}}, "lira broke"),
        ({"status": "failed"}, "it failed"),
        (
            {"dp_check": DPCheck(advantage_ceiling=0.05, epsilon_claimed=0.1, epsilon_lower_bound=1, violated=True)},
            "disprove its DP claim",
        ),
    ],
)
def test_each_bar_rules_out_the_most_useful_cell(changes, why):
    assert advise(cell(0.9), cell(0.6)).cell == 0
    advice = advise(replace(cell(0.9), **changes), cell(0.6))
    assert advice.cell == 1
    assert [why in objection for objection in advice.ruled_out[0]] == [True]
    assert [len(keys) for keys in advice.rules] == [1, 0]


def test_sharing_the_model_ignores_the_table_and_sharing_the_table_needs_one():
    copier = cell(0.9, table_exposure=replace(SOUND, copies_rows=True))
    trainer = cell(0.8, publishes=False, table_exposure=None)
    cells = copier, trainer, cell(0.7)
    chosen = {share: advise(*cells, run=replace(RUN, share=share)) for share in ("model", None, "table")}
    assert [advice.cell for advice in chosen.values()] == [0, 1, 2]
    assert [advice.table for advice in chosen.values()] == [None, 2, None]
    assert ["share only the model" in advice.reason for advice in chosen.values()] == [True, True, False]


def test_requiring_dp_takes_only_a_guarantee_that_covers_a_row():
    cells = (
        cell(0.9),
        cell(0.85, guarantee=replace(DP, caveats=("labels-unprotected",))),
        cell(0.8, guarantee=replace(DP, delta=0.5)),
        cell(0.6, guarantee=DP),
    )
    advice = advise(*cells, require="dp")
    assert advice.cell == 3
    assert "DP ε=1 (caveats: bounds-from-data)" in advice.reason
    assert DP.explained()[0] in advice.notes


def test_a_safe_baseline_is_recommended_only_for_sharing_the_model():
    cells = baseline(0.8, 0.01), cell(0.7)
    advice = advise(*cells)
    assert advice.cell == 1
    assert "never the raw table" in advice.notes[-1]
    advice = advise(*cells, run=replace(RUN, share="model"))
    assert (advice.cell, advice.command) == (0, None)
    assert "is forest with no PET" in advice.reason


def test_a_tie_is_within_a_margin_however_noisy_the_cell():
    noisy = cell(0.873, utility_of={METRIC: Estimate(0.873, 0.8, 0.95)})
    advice = advise(cell(0.9), noisy, cell(0.896))
    assert (advice.cell, advice.ties, advice.tie_breaks, advice.margin) == (0, (2,), ("utility",), 0.01)


def test_the_margin_of_a_metric_with_units_is_a_share_of_the_best_figure():
    def with_error(rmse, exposed):
        return cell(0.8, exposed, utility_of={METRIC: Estimate(0.8, 0.7, 0.9), "rmse": Estimate(rmse, 0, 1e9)})

    run = replace(RUN, headline="rmse", usefulness=METRIC, better={"rmse": "lower"})
    for unit in (1e-3, 1e3):
        cells = with_error(unit, 0.1), with_error(1.005 * unit, 0.05), with_error(1.02 * unit, 0)
        assert (advise(*cells, run=run).cell, advise(*cells, run=run).ties) == (1, (0,))


ADD_REMOVE = replace(DP, neighbours="add-remove")


@pytest.mark.parametrize(
    ("best", "other", "why"),
    [
        ({"warnings": ("Men lose much more.",), "exposed": 0}, {"exposed": 0.1}, "fairness"),
        ({"exposed": 0.1, "guarantee": DP}, {"exposed": 0.02}, "risk"),
        ({"exposed": 0.01, "guarantee": ADD_REMOVE}, {"exposed": 0.02, "guarantee": DP}, "epsilon"),
        ({"exposed": 0.01}, {"exposed": 0.02, "guarantee": ADD_REMOVE}, "epsilon"),
        ({"exposed": 0.03}, {"exposed": 0.01}, "risk"),
    ],
)
def test_among_ties_the_fairer_and_safer_wins(best, other, why):
    advice = advise(cell(0.8, **best), cell(0.795, **other), cell(0.78, 0, guarantee=replace(DP, epsilon=0.1)))
    assert (advice.cell, advice.ties, advice.tie_breaks) == (1, (0,), (why,))
    assert "fairest and safest of the most useful" in advice.reason


def test_every_epsilon_is_shown_and_limited_for_a_replaced_row():
    cells = cell(0.8, guarantee=ADD_REMOVE), cell(0.7, guarantee=DP), cell(0.9)
    assert [one.epsilon for one in cells] == [2, 1, math.inf]
    assert ADD_REMOVE.comparable.summary == "DP ε=2"
    assert ADD_REMOVE.in_full == "DP ε=2 (for one row replaced; for one added or removed, ε=1)"
    advice = advise(*cells, require="dp", max_epsilon=1.5)
    assert advice.cell == 1
    assert "ε is 2" in advice.ruled_out[0][0]
    assert advise(*cells, require="dp", max_epsilon=2).cell == 0


def test_the_cost_is_stated_against_the_best_unprotected_model():
    cells = baseline(0.78, 0.6), replace(baseline(0.83, 0.2), model="logistic"), cell(0.8)
    assert "0.800, against 0.830 for logistic with no PET" in advise(*cells).reason


def test_a_cell_that_keeps_almost_nothing_is_neither_chosen_nor_the_closest():
    empty = cell(0.53, 0.13, utility_of={METRIC: Estimate(0.53, 0.52, 0.54)})
    cells = [baseline(0.95, 0.6), empty, cell(0.9, 0.4)]
    run = with_baselines(RUN, cells)
    assert advise(*cells, run=run).closest == 2
    assert advise(*cells, run=run, max_risk=0.2).cell is None
    alone = advise(*cells[:2], run=run)
    assert alone.closest is None
    assert "next to nothing" in alone.reason


def test_a_screened_cell_has_no_upper_end_to_its_risk_and_never_qualifies():
    low, high = cell(0.9, 0.01).as_screened(), cell(0.9, 0.5).as_screened()
    assert low.risk.high == low.table_exposure.tpr_at_1pct_fpr.high == 1
    advice = advise(low, high, cell(0.7), max_risk=0.2)
    assert (advice.cell, advice.frontier) == (2, (2,))
    assert "two rounds" in advice.ruled_out[0][0]
    assert "at least 0.500" in advice.ruled_out[1][0]
    assert advise(low, max_risk=1).cell is None


def test_a_cell_of_the_whole_table_goes_before_one_of_a_sample():
    assert advise(cell(0.9, sample=2000), cell(0.85)).cell == 1
    advice = advise(cell(0.9, sample=2000), cell(0.85, 0.5))
    assert advice.cell == 0
    assert "of a sample of 2,000" in advice.reason


def test_the_frontier_holds_the_cells_that_nothing_beats():
    cells = cell(0.8, 0.6), cell(0.7, 0.1), cell(0.65, 0.2), cell(0.6, 0), cell(0.55, 0), cell(0.9, risk=None)
    assert advise(*cells).frontier == (3, 1, 0)


def test_where_nothing_qualifies_the_closest_useful_cell_is_named():
    advice = advise(baseline(0.8, 0.1), cell(0.75, 0.4), cell(0.7, 0.2, pet_label="near"), cell(0.5, 0))
    assert (advice.cell, advice.closest, advice.command) == (None, 2, None)
    assert "The closest is near with forest, but its risk is 0.200" in advice.reason
    assert "unknown, not low" in advise(cell(0.7, risk=None)).reason
    assert advise().cell is None


def test_a_thin_margin_is_said():
    assert any("close to the limit" in note for note in advise(cell(0.7, 0.115)).notes)
    assert advise(cell(0.7, 0.02)).notes == ()


def test_the_command_survives_a_shell():
    words = shlex.split(advise(cell(0.7)).command)
    assert words == [
        "pettk",
        "protect",
        "--data",
        "my file.csv",
        *["--target", "y", "--pet", "pet", "k=5", "--out", "protected.csv"],
    ]


def test_the_call_for_a_model_reads_the_table_as_the_run_did():
    given = RUN.data_options | {"schema": "a=b.toml", "header": 3, "missing": "-9"}
    calls = [advise(cell(0.7, publishes=False), run=replace(RUN, data_options=w)).command for w in (given, {})]
    assert calls == [
        "pettk.private_model('my file.csv', target='y', schema='a=b.toml', header=3, missing='-9', pet='pet k=5', "
        "model='forest')",
        "pettk.private_model(data, target='y', pet='pet k=5', model='forest')",
    ]


def test_a_figure_just_over_the_limit_does_not_read_as_equal_to_it():
    assert advise(cell(0.7, 0.12004)).ruled_out == (("its risk could be as high as 0.15004, where the limit is 0.15",),)


@pytest.mark.parametrize("options", [{"max_risk": -0.1}, {"max_risk": 5}, {"max_risk": float("nan")}, {"require": "x"}])
def test_bad_limits_are_refused(options):
    with pytest.raises(InputError, match=r"--max-risk|--require"):
        pettk.evaluate(**options)


def test_rounding_does_not_lift_a_constant_guess_above_the_majority_class():
    mean = float(np.mean([0.2] * 3))
    assert mean > 0.2
    guess = replace(cell(0.2), utility={METRIC: Estimate(mean, mean, mean)})
    assert advise(guess, run=replace(RUN, majority={METRIC: 0.2})).cell is None


def test_sharing_the_model_gives_no_command_that_writes_a_table():
    own = cell(0.7, model="SVC", model_label="SVC(C=2)")
    calls = [advise(one, run=replace(RUN, share="model")).command for one in (cell(0.7), own)]
    start = "pettk.private_model('my file.csv', target='y', pet='pet k=5', model="
    assert calls == [start + "'forest')", start + "SVC(C=2))"]


def test_a_search_is_advised_only_where_the_limit_can_be_shown():
    leaky = advise(cell(0.7, 0.3))
    assert leaky.next_command.startswith("pettk search")
    assert leaky.next_steps[0].endswith("this command:")
    wide = replace(SOUND, tpr_at_1pct_fpr=Risk(0.012, 0, 0.09, "lira"))
    for noisy in (
        cell(0.7, risk=Risk(0.01, 0, 0.2, "lira")),
        *(cell(0.7, at, table_exposure=wide) for at in (0.02, 0.1)),
    ):
        advice = advise(noisy, cell(0.8, 0.3))
        assert advice.next_command is None
        assert "too wide" in advice.next_steps[0]
        assert not any("search" in step.lower() for step in advice.next_steps)


def test_the_higher_limit_that_is_suggested_admits_the_closest_cell():
    exposing = cell(0.7, 0.16, table_exposure=replace(SOUND, tpr_at_1pct_fpr=risk(0.07)))
    assert "--max-risk 0.3 covers" in advise(exposing).next_steps[-1]
    assert [advise(exposing, max_risk=limit).cell for limit in (0.29, 0.3)] == [None, 0]
    copier = replace(exposing, table_exposure=replace(SOUND, copies_rows=True))
    assert not any("--max-risk" in step for step in advise(copier).next_steps)


@pytest.mark.parametrize(
    ("released", "real", "weak"), [(0.257, 0.23, False), (0.33, 0.23, True), (0.12, 0.04, True), (0.08, 0.02, False)]
)
def test_a_table_is_weak_only_where_it_is_well_behind_the_real_rows(released, real, weak):
    def with_distance(one, value):
        return replace(one, utility=one.utility | {"far": Estimate(value, value - 0.005, value + 0.005)})

    run = replace(RUN, weak={"far": 0.1}, better={"far": "lower"}, findings={"far": "Off by {:.0%}, not {:.0%}"})
    notes = advise(with_distance(baseline(0.8, 0.6), real), with_distance(cell(0.7), released), run=run).notes
    assert notes == (f"Off by {released:.0%}, not {real:.0%}.",) * weak


def test_remarks_keep_the_metrics_order_even_if_a_few_rounds_miss_the_gravest():
    rounds = [("grave", "slight")] * 5 + [("chance", "slight")] * 3
    assert common_remarks([Judgement(np.zeros(1), remarks) for remarks in rounds]) == ("grave", "slight")


def test_under_a_goal_a_risk_within_chance_does_not_outweigh_a_smaller_epsilon():
    def private(utility, exposed, epsilon, **changes):
        return cell(utility, exposed, guarantee=replace(DP, epsilon=epsilon), **changes)

    def choice(*cells):
        return Ranking(replace(RUN, kind="search", min_utility=0.9), cells).choose(dict(enumerate(cells)))

    loose, unfair = private(0.8, 0.0, 10), private(0.7, 0.0, 1, warnings=("a group loses more",))
    assert choice(loose, private(0.72, 0.015, 1), unfair) == (1, {0: "epsilon", 2: "fairness"})
    assert choice(loose, unfair) == (1, {0: "epsilon"})
    assert choice(private(0.8, 0.1, 0.5), unfair) == (1, {0: "risk"})


@pytest.mark.parametrize("goal", [None, 0.9])
def test_a_group_that_loses_nearly_all_outweighs_an_equal_number_of_warnings_and_a_smaller_epsilon(goal):
    def costing(loss, epsilon):
        men = Subgroup(rows=300, loss={"recall": Estimate(loss, loss - 0.05, loss + 0.05)})
        guarantee = replace(DP, epsilon=epsilon)
        return cell(0.8, guarantee=guarantee, subgroups={"sex": {"m": men}}, warnings=("Men lose much more.",))

    run = replace(RUN, min_utility=goal, watched=("recall",), unitless=(METRIC, "recall"))
    for loss, choice in ((0.47, (1, {0: "fairness"})), (0.12, (0, {1: "epsilon"}))):
        cells = [costing(loss, 6), costing(0.09, 10)]
        assert Ranking(run, cells).choose(dict(enumerate(cells))) == choice
