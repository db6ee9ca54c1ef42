import pytest

from pettk.components.specs import resolve
from pettk_plugins.studies.razi.claims import claims
from pettk_plugins.studies.razi.study import Razi
from pettk_plugins.studies.razi.tables import tables

STUDY = Razi()


def world(sign):
    """With 1, every effect is as the paper says; with -1, every effect is reversed."""

    def figures(experiment, pet, model):
        family = "actgan" if pet.name == "synthetic:actgan" else pet.name.partition(":")[0]
        gain = {"none": 0, "gradient": -0.1, "anonymize": -0.05, "synthetic": -0.05, "actgan": 0.1}[family]
        risk = 0.3 * ((family == "actgan") == (sign < 0))
        return {"accuracy": 0.7 + sign * gain, "risk": risk, "lira/advantage": risk, "loss/advantage": 0.0}

    return figures


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "does not hold")])
def test_each_claim_can_go_either_way(sign, verdict, made_up):
    assert [claim.verdict for claim in claims(made_up(STUDY, world(sign)))] == [verdict] * 15


def test_a_synthesizer_that_wins_only_on_its_own_rows_is_shown_up(made_up):
    results = made_up(STUDY, lambda e, *cell: world(1 if e.test_on == "released" else -1)(e, *cell))
    found = {claim.claim: claim.verdict for claim in claims(results)}
    assert found["Synthetic data beats the original data (tested on protected rows, as in the paper)"] == "holds"
    assert found["Synthetic data beats the original data (tested on real rows)"] == "does not hold"
    (row,) = (row for row in tables(results)["means"] if row["method"] == "ACTGAN" and row["paper"])
    assert row["paper"] == pytest.approx(0.79325)
    assert row["on protected rows"].value == pytest.approx(0.8, abs=0.002)
    assert row["on real rows"].value == pytest.approx(0.6, abs=0.002)
    assert row["majority class"] == 0.6


def test_a_noise_that_failed_is_not_passed_over(made_up):
    results = made_up(STUDY, lambda e, pet, model: None if "poisson" in pet.name else world(1)(e, pet, model))
    assert {claim.verdict for claim in claims(results) if "gradient noise" in claim.claim} == {"inconclusive"}


def test_a_missing_table_leaves_its_claims_open_and_its_figure_empty(made_up):
    results = {name: found for name, found in made_up(STUDY, world(1)).items() if "employee" not in name}
    findings = STUDY.findings(results)
    for claim in findings.claims:
        assert claim.verdict == ("inconclusive" if "Employee" in claim.measured else "holds")
    assert {f"figure-{number}" for number in range(4, 9)} <= set(findings.figures)
    assert [text.get_text() for text in findings.figures["figure-6"].axes[0].texts] == ["not measured"]


@pytest.mark.parametrize("study", [STUDY, Razi(quick=True)])
def test_accuracy_is_measured_at_eight_rates_on_70_percent(study):
    for experiment in study.experiments():
        rates = {model.learning_rate for model in resolve("models", experiment.models)}
        assert len(rates) == (1 if experiment.attacks is None else 8)
        assert experiment.train_fraction == 0.7
