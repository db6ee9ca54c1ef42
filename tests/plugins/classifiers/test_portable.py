import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.testing import example_table


@pytest.mark.parametrize(
    ("model", "task", "classes"),
    [
        *(("forest trees=5", "classification", classes) for classes in (2, 3, 8)),
        ("forest trees=5", "regression", 2),
        ("boosting trees=5", "classification", 2),
        ("boosting trees=5", "regression", 2),
        ("logistic", "classification", 3),
        ("linear", "regression", 2),
    ],
)
def test_a_model_that_says_it_is_portable_predicts_alike_from_onnx(model, task, classes, tmp_path):
    table = example_table(classes=classes, task=task)
    frame = pd.DataFrame(table.values[:, :3], columns=table.names[:3]).assign(outcome=table.truth)
    fitted = pettk.private_model(frame, target="outcome", task=task, pet="anonymize:mondrian k=2", model=model)
    fitted.save(tmp_path / "model.onnx")
    method = "predict" if task == "regression" else "predict_proba"
    before, after = (getattr(one, method)(frame) for one in (fitted, pettk.load_model(tmp_path / "model.onnx")))
    assert np.allclose(before, after, rtol=1e-4, atol=1e-4)
