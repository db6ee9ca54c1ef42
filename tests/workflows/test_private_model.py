"""The model that is handed over: what it holds, and its ONNX file as ONNX Runtime alone reads it."""

import hashlib
import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pettk
from pettk.api import Model
from pettk.workflows import private_model as workflow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# The middle of the range and half its width are what an encoder stores.
LOWEST, HIGHEST = 11.125, 987.375


@pytest.fixture
def frame():
    rng, rows = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "age": np.sort(rng.integers(18, 90, rows)),
            "dose": np.r_[LOWEST, HIGHEST, rng.uniform(100, 900, rows - 2).round(3)],
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), unit="D"),
            "city": rng.choice(["Lyon", "Zürich", "東京"], rows).astype(object),
            # The name of one of the graph's outputs.
            "label": rng.choice(["a", "b"], rows),
        }
    )
    cost = 300 * frame.age + 9000 * (frame.city == "Lyon") + rng.normal(0, 3000, rows)
    frame.loc[5::11, "dose"] = np.nan
    frame.loc[3::13, "city"] = None
    return frame.assign(cost=cost.round(2), band=np.array(["low", "mid", "high"])[np.digitize(cost, [14e3, 23e3])])


def train(frame, target, pet, **options):
    frame = frame.assign(high=frame.band == "high")
    options |= {"classes": "high,low,mid"} if target == "band" else {}
    return pettk.private_model(
        frame.drop(columns=[*{"cost", "band", "high"} - {target}]), target=target, pet=pet, **options
    )


def awkward(frame):
    rows = frame.iloc[:60, :5].astype({"age": float})
    rows.loc[:9, "city"] = "Oslo"
    rows.loc[5:14, ["age", "label", "seen"]] = np.nan, None, pd.NaT
    rows.loc[20:22, "dose"] = -1e5, 1e5, np.inf
    return rows


def run_alone(path, rows):
    """As the manual tells a recipient to."""
    inputs = {name: rows[name].to_numpy(float) for name in ("age", "dose")}
    inputs["seen"] = (rows.seen - pd.Timestamp("1970-01-01")).dt.days.to_numpy(float)
    inputs |= {name: rows[name].fillna("").to_numpy(object) for name in ("city", "label")}
    return onnxruntime.InferenceSession(path).run(None, inputs)


def numbers_in(path):
    arrays = map(onnx.numpy_helper.to_array, onnx.load(path).graph.initializer)
    return np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"])


@pytest.mark.parametrize(
    ("target", "pet", "model"),
    [
        ("band", "dp:logistic epsilon=10", None),
        ("band", "dp:naive-bayes epsilon=10", None),
        ("band", "dp:forest epsilon=10", None),
        ("band", "dp:sgd epsilon=10", "mlp:deep norm=layer epochs=3"),
        ("high", "dp:sgd", None),
        ("high", "gradient:laplace", "mlp:deep epochs=3"),
        ("high", "anonymize:generalize k=40", "mlp"),
        ("high", "anonymize:mondrian", "boosting trees=5"),
        ("band", "anonymize:mondrian", "logistic"),
        ("cost", "dp:linear epsilon=10", None),
        ("cost", "dp:sgd epsilon=10", None),
    ],
)
def test_onnx_runtime_alone_predicts_as_the_model_does(frame, tmp_path, target, pet, model):
    fitted, rows, path = train(frame, target, pet, model=model), awkward(frame), tmp_path / "model.onnx"
    fitted.save(path)
    onnx.checker.check_model(path, full_check=True)
    outputs, loaded = run_alone(path, rows), pettk.load_model(path)
    if target == "cost":
        np.testing.assert_allclose([outputs[0], loaded.predict(rows)], [fitted.predict(rows)] * 2, rtol=0, atol=1e-5)
    else:
        expected = fitted.predict_proba(rows)
        np.testing.assert_allclose([outputs[1], loaded.predict_proba(rows)], [expected] * 2, rtol=0, atol=1e-5)
        assert list(outputs[0]) == [str(label) for label in loaded.predict(rows)]
        assert list(loaded.classes_) == list(fitted.classes_)
    assert loaded.guarantee_ == fitted.guarantee_
    side = json.loads((tmp_path / "model.onnx.json").read_text())
    assert side["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert (side["pet"], side["target"]) == (pet.split()[0], target)
    assert "bounds-from-data" not in side["guarantee"]["caveats"]


def test_a_loaded_model_can_be_saved_again_in_either_form(frame, tmp_path):
    fitted = train(frame, "band", "dp:logistic epsilon=3")
    expected = fitted.predict_proba(frame)
    for name in ("a.pickle", "b.onnx", "c.onnx", "d.pickle"):
        fitted.save(tmp_path / name)
        fitted = pettk.load_model(tmp_path / name)
        np.testing.assert_allclose(fitted.predict_proba(frame), expected, atol=1e-9)
        assert json.loads((tmp_path / f"{name}.json").read_text())["pet_params"]["epsilon"] == 3


@pytest.mark.parametrize("pet", ["dp:logistic", "dp:naive-bayes", "dp:forest", "dp:sgd", "dp:linear"])
def test_with_or_without_a_schema_the_file_holds_no_real_extreme(frame, tmp_path, pet):
    target, schema, path = "cost" if pet == "dp:linear" else "band", tmp_path / "schema.toml", tmp_path / "m.onnx"
    classes = 'categories = ["high", "low", "mid"]'
    schema.write_text(
        f'[columns.dose]\nkind = "numeric"\nbounds = [0, 1000]\ndecimals = 3\nnullable = true\n'
        f'[columns.city]\nkind = "categorical"\ncategories = ["Lyon", "Zürich", "東京"]\nnullable = true\n'
        f"[columns.{target}]\n{classes if target == 'band' else 'bounds = [0, 50000]'}\n",
        encoding="utf-8",
    )
    frame.loc[0, "city"] = "Atlantis"
    rows, traces = frame[["dose", "city", target]], [LOWEST, HIGHEST, (LOWEST + HIGHEST) / 2, (HIGHEST - LOWEST) / 2]
    for given, options in ((rows, {}), (rows.drop(index=0), {"schema": schema})):
        pettk.private_model(given, target=target, pet=f"{pet} epsilon=10", **options).save(path)
        assert not np.isin(traces, numbers_in(path)).any()
        assert not any(text.encode() in path.read_bytes() for text in (str(HIGHEST), "Atlantis"))
        assert "bounds-from-data" not in pettk.load_model(path).guarantee_.caveats


def test_a_neighbours_model_does_not_store_the_release_in_the_order_of_the_real_rows(frame):
    fitted = train(frame, "band", "anonymize:mondrian", model=KNeighborsClassifier())
    stored = pickle.loads(pickle.dumps(fitted))._predictor.estimator._fit_X
    # The real rows are sorted by age.
    assert abs(np.corrcoef(stored[:, 0], frame.age)[0, 1]) < 0.3


@pytest.mark.parametrize("pet", ["anonymize:generalize k=20", "anonymize:mondrian", "input:laplace"])
def test_a_model_of_a_release_holds_no_real_extreme(frame, pet):
    fitted = train(frame[["dose", "cost", "band"]], "band", pet, model="logistic")
    stored = pickle.dumps(fitted)
    assert not any(np.array(value, order).tobytes() in stored for value in (LOWEST, HIGHEST) for order in ("<d", ">d"))


@pytest.mark.parametrize("pet", ["dp:linear epsilon=100", "dp:sgd epsilon=100", "anonymize:mondrian k=3"])
def test_a_regression_gives_a_regressor(frame, pet):
    fitted, features = train(frame, "cost", pet), frame.iloc[:, :5]
    assert is_regressor(fitted)
    assert not hasattr(fitted, "predict_proba")
    assert list(fitted.feature_names_in_) == list(features)
    assert fitted.predict(features).shape == (300,)
    assert fitted.score(features, frame.cost) > 0.6
    assert clone(fitted).fit(features, frame.cost).score(features, frame.cost) > 0.6


@pytest.mark.parametrize(
    ("target", "pet", "model", "message"),
    [
        (None, "anonymize:mondrian", None, "needs a column to predict"),
        ("cost", "dp:logistic", None, "dp:logistic does not serve a regression"),
        ("band", "dp:linear", None, "dp:linear does not serve a classification"),
        ("cost", "anonymize:mondrian", "logistic", "logistic does not serve a regression"),
    ],
)
def test_another_task_is_refused(frame, target, pet, model, message):
    with pytest.raises(pettk.InputError, match=message):
        train(frame, target, pet, model=model)


@pytest.mark.parametrize(
    ("model", "name"),
    [("stacking", "stacking"), (make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()), "Pipeline")],
)
def test_a_model_with_no_onnx_form_is_refused_by_name(frame, tmp_path, model, name):
    fitted = train(frame, "band", "anonymize:mondrian", model=model)
    with pytest.raises(pettk.InputError, match=f"^{name} cannot be saved as ONNX"):
        fitted.save(tmp_path / "model.onnx")
    with pytest.raises(pettk.InputError, match=r"end the name in \.onnx or \.pickle"):
        fitted.save(tmp_path / "model.csv")
    assert not list(tmp_path.iterdir())


def test_an_export_is_refused_before_any_budget_is_spent(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("pettk.protocol.recipe.Recipe.make", None)
    with pytest.raises(pettk.InputError, match="stacking cannot be saved as ONNX"):
        pettk.protect(frame, target="band", pet="input:laplace", model="stacking", out=tmp_path / "model.onnx")


def test_domains_that_are_found_privately_lift_the_caveat_and_cost_a_part_of_epsilon(frame, tmp_path):
    rows, path = frame[["age", "dose", "cost"]], tmp_path / "model.onnx"
    pettk.protect(rows, target="cost", pet="dp:linear epsilon=40", find_domain=0.25, out=path)
    guarantee = pettk.load_model(path).guarantee_
    assert (
        guarantee == pettk.private_model(rows, target="cost", pet="dp:linear epsilon=40", find_domain=0.25).guarantee_
    )
    assert (guarantee.epsilon, "Of this ε, 25% went" in guarantee.note) == (40, True)
    assert "bounds-from-data" not in guarantee.caveats
    assert not np.isin([(LOWEST + HIGHEST) / 2, (HIGHEST - LOWEST) / 2], numbers_in(path)).any()


def test_a_graph_that_predicts_otherwise_is_not_written(frame, tmp_path):
    class Untrue:
        def __init__(self, honest):
            self.honest = honest

        def __call__(self, rows):
            return self.honest(rows)

        def onnx(self, graph):
            return replace(self.honest, weights=self.honest.weights * 1.1).onnx(graph)

    @dataclass(frozen=True, kw_only=True)
    class Theirs(Model):
        name = "theirs"

        def fit(self, table, rng):
            return Untrue(workflow.resolve_one("pets", "dp:logistic").learn(table, rng))

    with pytest.raises(pettk.InputError, match=r"theirs cannot be saved .* does not predict as it does"):
        train(frame, "band", "anonymize:mondrian", model=Theirs()).save(tmp_path / "model.onnx")


def test_a_file_named_onnx_is_never_unpickled(frame, tmp_path):
    (tmp_path / "model.onnx").write_bytes(pickle.dumps(train(frame, "band", "dp:logistic")))
    with pytest.raises(pettk.InputError, match="not a private model in ONNX"):
        pettk.load_model(tmp_path / "model.onnx")
