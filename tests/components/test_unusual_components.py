"""Components that break a rule, or only a habit, cost no other figure and no run."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import pettk
from pettk.api import PET, Attack, AttackMetric, Guarantee, Model, Release, ReleaseMetric, UtilityMetric
from pettk.base.pickling import pickled
from pettk.components.specs import resolve_one
from pettk.testing import example_table
from pettk_plugins.classifiers.baseline import Majority


def run(**changes):
    settings = {"pets": [], "models": ["naive-bayes"], "attacks": [], "repeats": 4, "jobs": 1, "cache": False}
    return pettk.evaluate(example_table(120), **settings | changes)


class Copy(PET):
    name = "copy"

    def release(self, train, rng):
        return Release(train)


def test_an_attack_keeps_its_name_when_another_setting_of_it_is_skipped():
    (cell,) = run(attacks=["rmia mode=online,offline"], repeats=6, train_fraction=0.2).cells
    assert list(cell.attacks) == ["rmia mode=offline"]
    assert [name for name in cell.skipped if "rmia" in name] == ["rmia"]
    assert cell.risk.attack == "rmia mode=offline"


def test_an_attack_metric_that_breaks_or_gives_nothing_is_named_and_the_rest_stand():
    class Broken(AttackMetric):
        name = "broken"

        def measure(self, guesses):
            raise RuntimeError("no")

    results = run(attacks=["loss"], metrics=[Broken, "advantage", "epsilon-lower-bound"], repeats=1)
    (cell,) = results.cells
    assert (cell.status, list(cell.attacks["loss"]), results.failed) == ("ok", ["advantage"], True)
    assert cell.errors == {"loss/broken": "RuntimeError: no"}
    assert "two rounds" in cell.skipped["loss/epsilon-lower-bound"]


def test_an_infinite_round_is_not_left_out_of_the_mean():
    values = iter([0.1, np.inf, 0.2, 0.3])

    class Divergence(ReleaseMetric):
        name = "divergence"

        def measure(self, train, release, rng):
            return next(values)

    cell = run(pets=[Copy], metrics=[Divergence]).cells[1]
    assert "divergence" not in cell.utility
    assert "infinite" in cell.skipped["divergence"]


def test_a_metric_that_is_better_when_lower_does_not_rank_the_cells():
    class Error(UtilityMetric):
        name = "error"
        better = "lower"
        headline = True

        def measure(self, predictions):
            return np.mean(predictions.predicted != predictions.labels)

    assert run(metrics=[Error], repeats=1).run.headline == "auc"


@pytest.mark.parametrize("when", ["fit", "predict"])
def test_a_model_that_writes_to_its_table_cannot_change_another_cell(when):
    class Scribbler(Model):
        name = "scribbler"

        def fit(self, table, rng):
            def predict(rows):
                rows.values[:, 2] = 0
                return np.full((len(rows), 2), 0.5)

            if when == "fit":
                predict(table)
            return predict

    cells = run(pets=[Copy], models=[Scribbler, "naive-bayes"]).cells
    assert [cell.status for cell in cells] == ["failed", "ok"] * 2
    assert [cell.utility for cell in cells[1::2]] == [cell.utility for cell in run(pets=[Copy]).cells]


def test_a_pet_that_is_given_all_rows_cannot_change_them():
    class InPlace(PET):
        name = "in-place"

        def release(self, train, rng):
            train.values[:, 2] = 0
            return Release(train)

    table = example_table(60)
    pettk.evaluate(table, pets=[InPlace], models=["majority"], test_on="released", repeats=1, jobs=1, cache=False)
    assert table.values[:, 2].any()


def test_any_parameter_reaches_the_json():
    @dataclass(frozen=True, kw_only=True)
    class WithFile(PET):
        name = "with-file"
        file: Path = Path("rules.txt")

    assert json.loads(run(pets=[WithFile]).to_json())["cells"][1]["pet_params"] == {"file": "rules.txt"}


@pytest.mark.parametrize("fault", [{"epsilon": np.inf}, {"delta": np.nan}, {"caveats": "labels-unprotected"}])
def test_a_malformed_guarantee_fails_its_cell(fault):
    class Vague(PET):
        name = "vague"

        def guarantee(self, train, model=None):
            return Guarantee(**{"kind": "dp", "epsilon": 1, "delta": 0, "neighbours": "replace"} | fault)

    assert [cell["status"] for cell in json.loads(run(pets=[Vague]).to_json())["cells"]] == ["ok", "failed"]


def test_a_component_that_cannot_be_told_apart_or_built_is_refused_in_one_line():
    class Unnamed(Majority):
        pass

    @dataclass(frozen=True, kw_only=True)
    class Listy(Attack):
        name = "listy"
        columns: list[str] = field(default_factory=list)

    @dataclass(frozen=True, kw_only=True)
    class Needy(PET):
        name = "needy"
        level: int

    for message, arguments in {
        "Majority and Unnamed are both": {"models": ["majority", Unnamed]},
        "use a tuple": {"attacks": [Listy]},
        "needs a value for level": {"pets": [Needy]},
    }.items():
        with pytest.raises(pettk.InputError, match=message):
            run(**arguments)


def test_a_class_made_at_run_time_is_described_the_same_after_it_was_pickled(install):
    source = """
        from dataclasses import dataclass
        from pettk.api import PET, hookimpl, param

        @hookimpl
        def pettk_pets(mechanisms):
            @dataclass(frozen=True, kw_only=True)
            class Made(PET):
                name = "made"
                level: int
                width: int = param(3, "its width")

            return [Made]
    """
    install("maker", source)
    before = pettk.describe("made")
    assert [parameter["default"] for parameter in before[0]["parameters"]] == [None, "3"]
    cloudpickle.loads(pickled(resolve_one("pets", "made level=1")))
    assert pettk.describe("made") == before
