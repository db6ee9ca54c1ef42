import math

import pytest

from pettk.components.specs import resolve, resolve_one
from pettk_plugins.studies.selvarathnam.claims import claims
from pettk_plugins.studies.selvarathnam.study import Selvarathnam
from pettk_plugins.studies.selvarathnam.sweeps import Sweeps

STUDY = Selvarathnam(quick=True)
SAVED = {"input:gaussian": 0.05, "input:analytic-gaussian": 0.1, "input:snapping": 0.1, "input:staircase": 0.2}


def world(sign):
    """With 1, every effect is as the paper says; with -1, every effect is reversed, or there where it says none."""

    def figures(experiment, pet, model):
        budget = math.log10(pet.params.get("epsilon", 1)) + 2
        classes = resolve_one("datasets", experiment.data[0]).classes
        saved = SAVED.get(pet.name, 0) + 0.2 * pet.name.startswith("dp:") + 0.1 * (model.name == "forest")
        saved += -0.05 * math.log(classes) + 0.2 * (sign < 0 and experiment.name.startswith("size-small"))
        leak = budget * (0.02 + 0.03 * (model.name == "mlp:wide") + 0.01 * (pet.name == "input:gaussian"))
        return {
            "accuracy-loss": 0.5 - sign * saved,
            "max-posterior/advantage": sign * leak,
            "lira/advantage": sign * leak,
            "attribute/advantage": 0.02 * budget * (sign < 0),
        }

    return figures


def verdicts(results):
    return {claim.claim: claim.verdict for claim in claims(Sweeps(results, STUDY.protocol))}


@pytest.mark.parametrize(("sign", "verdict"), [(1, "holds"), (-1, "does not hold")])
def test_each_claim_can_go_either_way(sign, verdict, made_up):
    found = verdicts(made_up(STUDY, world(sign)))
    assert found == dict.fromkeys(found, verdict)
    assert len(found) == 23


def test_each_way_of_testing_is_judged_on_its_own_results(made_up):
    found = verdicts(made_up(STUDY, lambda e, *cell: world(1 if e.test_on == "released" else -1)(e, *cell)))
    assert found["More classes lose more accuracy (tested on protected rows, as in the paper)"] == "holds"
    assert found["More classes lose more accuracy (tested on real rows)"] == "does not hold"


def test_a_failed_cell_does_not_drop_out_of_an_average(made_up):
    def figures(experiment, pet, model):
        return None if pet.name == "dp:sgd" and pet.epsilon == 0.01 else world(1)(experiment, pet, model)

    unsure = [claim for claim, verdict in verdicts(made_up(STUDY, figures)).items() if verdict != "holds"]
    assert len(unsure) == 4
    assert all("later stage" in claim or "training" in claim for claim in unsure)


def test_simulated_data_is_called_so_in_notes_claims_and_figures(made_up):
    findings = STUDY.findings(made_up(STUDY, world(1)))
    assert {f"figure-{number}" for number in range(2, 9)} <= set(findings.figures)
    titles = [figure.get_suptitle() for figure in findings.figures.values()]
    assert all("simulated" in text for text in (findings.notes[0], *titles, *(c.measured for c in findings.claims)))


@pytest.mark.parametrize("study", [STUDY, Selvarathnam(), Selvarathnam(paper_sizes=True)])
def test_every_tick_of_table_2_is_declared_over_the_whole_range(study):
    ticks = {}
    for experiment in study.experiments():
        for pet in resolve("pets", experiment.pets):
            assert pet.params.get("labels", "keep") == "keep"
            for model in resolve("models", experiment.models):
                ticks.setdefault((pet.name, model.name), set()).add(pet.epsilon)
    mechanisms = ("laplace", "gaussian", "analytic-gaussian", "snapping", "staircase")
    later = {"dp:logistic": "logistic", "dp:naive-bayes": "naive-bayes", "dp:sgd": "mlp:wide", "dp:forest": "forest"}
    assert set(ticks) == {(f"input:{name}", model) for name in mechanisms for model in later.values()} | {
        *later.items()
    }
    assert all((min(epsilons), max(epsilons)) == (0.01, 1000) for epsilons in ticks.values())


def test_the_large_table_is_eight_times_the_small_one():
    data = {experiment.name: experiment.data for experiment in Selvarathnam().experiments()}
    small, large = (resolve("datasets", data[f"size-{size}-real"]) for size in ("small", "large"))
    assert [8 * dataset.rows for dataset in small] == [dataset.rows for dataset in large]
    assert (large[0].name, large[0].rows) == ("purchase", 80_000)
