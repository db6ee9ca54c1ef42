"""A sampling weight is a column of the table that no model reads."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.components.specs import resolve_one
from pettk.testing import example_table


@pytest.mark.parametrize(
    ("pet", "model"),
    [
        *(("none", model) for model in ("forest trees=3", "logistic", "naive-bayes")),
        *((f"dp:{model}", model) for model in ("forest", "logistic", "naive-bayes")),
    ],
)
def test_a_model_is_the_same_with_a_weight_column_as_without(pet, model):
    weighted = replace(example_table(), weight="age")
    plain = replace(weighted.select(weighted.names[1:]), weight=None)
    learner = resolve_one("pets", pet).adapt(resolve_one("models", model))
    assert np.array_equal(*(learner.fit(table, np.random.default_rng(0))(table) for table in (weighted, plain)))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_an_onnx_file_does_not_ask_for_the_weight(task, tmp_path):
    table = example_table(task=task)
    frame = pd.DataFrame(table.values[:, :3], columns=table.names[:3]).assign(outcome=table.truth)
    out, options = tmp_path / "model.onnx", {"target": "outcome", "task": task, "weight": "age"}
    pettk.protect(frame, pet="anonymize:mondrian", model="forest trees=3", out=out, **options)
    loaded = pettk.load_model(out)
    assert list(loaded.feature_names_in_) == ["income", "score"]
    assert np.array_equal(loaded.predict(frame), loaded.predict(frame[["income", "score"]]))
