import shlex
from dataclasses import replace

import numpy as np
import pytest

import pettk
from pettk.api import Guarantee, InputError
from pettk.base.estimates import Draws, Estimate
from pettk.data.summary import DataSummary
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, RunSummary
from pettk.risk.records import DPCheck, Exposure, Risk

METRIC = "balanced-accuracy"
DATA = DataSummary(rows=1000, target="y", classes={"a": 700, "b": 300}, columns={"x": "numeric"})
RUN = RunSummary(headline=METRIC, majority={METRIC: 0.5}, data_options={"data": "my file.csv", "target": "y"})
DP = Guarantee(kind="dp", epsilon=1, delta=0, neighbours="replace", caveats=("bounds-from-data",))


def risk(value):
    return Risk(value, max(value - 0.03, 0), value + 0.03, "lira")


SOUND = Exposure(strong=True, tpr_at_1pct_fpr=risk(0.01), inference=risk(0.01), copies_rows=False)


def cell(utility, exposed=0.02, **changes):
    made = Cell(
        pet="pet",
        pet_params={},
        pet_label="pet k=5",
        model="forest",
        model_params={},
        status="ok",
        publishes=True,
        utility={METRIC: Estimate(utility, utility - 0.03, utility + 0.03)},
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
    assert advice.ruled_out[1] == ("its risk may be 0.170 (limit 0.15)",)
    assert advise(*cells, max_risk=0.18).cell == 1
    for words in (
        "0.700, against 0.800 with no PET and 0.500",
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
        ({"model_exposure": replace(SOUND, tpr_at_1pct_fpr=risk(0.03))}, "TPR at 1% FPR may be 0.06"),
        ({"table_exposure": replace(SOUND, inference=risk(0.2))}, "inference risk may be 0.23"),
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


def test_sharing_the_model_ignores_the_table_and_sharing_the_table_needs_one():
    copier = cell(0.9, table_exposure=replace(SOUND, copies_rows=True))
    trainer = cell(0.8, publishes=False, table_exposure=None)
    cells = copier, trainer, cell(0.7)
    chosen = {share: advise(*cells, run=replace(RUN, share=share)) for share in ("model", None, "table")}
    assert [advice.cell for advice in chosen.values()] == [0, 1, 2]
    assert "pet k=5 with forest is the best that qualifies" in chosen[None].notes[-1]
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


def test_ties_come_from_paired_differences_not_from_overlap():
    rng = np.random.default_rng(0)
    shared = rng.normal(0, 0.03, (8, 100))

    def drawn(mean, own):
        noise = rng.normal(0, own, shared.shape)
        return cell(mean, draws={METRIC: Draws.collect(mean + shared + noise, np.arange(8) // 2, 1000)})

    cells = drawn(0.70, 0.001), drawn(0.69, 0.001), drawn(0.695, 0.05)
    assert advise(*cells).ties == (2,)
    assert advise(*(replace(one, draws={}) for one in cells)).ties == (2, 1)


def test_the_frontier_holds_the_cells_that_nothing_beats():
    cells = cell(0.8, 0.6), cell(0.7, 0.1), cell(0.65, 0.2), cell(0.6, 0), cell(0.55, 0), cell(0.9, risk=None)
    assert advise(*cells).frontier == (3, 1, 0)


def test_where_nothing_qualifies_the_closest_useful_cell_is_named():
    advice = advise(baseline(0.8, 0.1), cell(0.75, 0.4), cell(0.7, 0.2, pet_label="near"), cell(0.5, 0))
    assert (advice.cell, advice.closest, advice.command) == (None, 2, None)
    assert "The closest is near with forest, but its risk may be 0.23" in advice.reason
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
    assert advise(cell(0.7, 0.12004)).ruled_out == (("its risk may be 0.15004 (limit 0.15)",),)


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
