import numpy as np
import pandas as pd
import pytest

import pettk

X = np.random.default_rng(0).normal(size=(600, 2)).round(2)
TABLE = pd.DataFrame(X, columns=["a", "b"]).assign(y=np.where(X.sum(axis=1) > 0, "yes", "no"))
SCHEMA = {"columns": {"a": {"bounds": [-4, 4]}, "b": {"bounds": [-4, 4]}}}
QUICK = {"target": "y", "classes": "no,yes", "schema": SCHEMA, "jobs": 1, "attacks": "rmia", "repeats": 4}


def test_the_panel_is_lowered_to_the_limit_on_one_scale():
    plan = pettk.preview(TABLE, target="y", max_epsilon=3)
    tried = {cell.pet_label for cell in plan.cells} - {"none"}
    assert {"dp:logistic epsilon=1", "dp:logistic epsilon=3", "dp:sgd epsilon=1", "dp:sgd epsilon=1.5"} <= tried
    assert {"synthetic:mst epsilon=1.5", "input:laplace epsilon=3"} <= tried
    assert all(float(label.partition("epsilon=")[2]) <= 3 for label in tried)
    assert len({(cell.pet_label, cell.model_label) for cell in plan.cells}) == len(plan.cells)


def test_a_named_setting_over_the_limit_is_not_run_and_no_other_pet_is_recommended():
    pets = ["dp:logistic epsilon=3,10", "dp:sgd epsilon=2", "gradient:gaussian scale=0.01"]
    results = pettk.evaluate(TABLE, pets=pets, max_epsilon=3, max_risk=0.3, **QUICK)
    skipped = {cell.pet_label: cell.reason for cell in results.cells if cell.status != "ok"}
    assert skipped.keys() == {"dp:logistic epsilon=10", "dp:sgd epsilon=2"}
    assert "--max-epsilon" in skipped["dp:sgd epsilon=2"]
    assert results.cells[results.recommendation.cell].pet_label == "dp:logistic epsilon=3"
    assert [index for index, why in enumerate(results.recommendation.ruled_out) if not why] == [
        results.recommendation.cell
    ]


def test_a_search_stays_within_the_limit():
    results = pettk.search(TABLE, pets="dp:logistic", max_epsilon=2.2, max_risk=0.3, **QUICK)
    assert max(cell.epsilon for cell in results.cells if not cell.baseline) == pytest.approx(2.2)
    assert results.cells[results.recommendation.cell].epsilon <= 2.2


def test_a_limit_must_be_positive():
    with pytest.raises(pettk.InputError, match="max-epsilon"):
        pettk.preview(TABLE, target="y", max_epsilon=0)
