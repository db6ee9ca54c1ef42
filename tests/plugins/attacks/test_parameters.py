"""The attack on a model's file: each kind of thing that a file can give away, and files that give nothing."""

import json
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import pettk
from pettk.api import Contents, Encoder, Incompatible, Model

CANCER = load_breast_cancer(as_frame=True).frame
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(300, 20))).add_prefix("x").assign(target=RNG.integers(2, size=300))


@dataclass(frozen=True, kw_only=True)
class Keeps(Model):
    """Answers one half for everyone, and keeps something of its members."""

    name = "keeps"
    kept: object

    def fit(self, table, rng):
        kept = self.kept(table)
        return lambda rows: np.full((len(rows), 2), 0.5) + 0 * bool([kept])


def exact_ends(table):
    return replace(Encoder.from_domain(table.narrowed().columns), columns=Encoder.fit(table).columns)


def exact_moments(table):
    return replace(Encoder.fit(table), centre=table.values.mean(axis=0), scale=table.values.std(axis=0))


def baseline(frame, model, attacks="parameters", **options):
    settings = {"pets": [], "metrics": "advantage", "jobs": 1, "cache": False} | options
    return pettk.evaluate(frame, target="target", models=model, attacks=attacks, **settings).cells[0]


@pytest.mark.parametrize(("kept", "least"), [(exact_ends, 0.08), (exact_moments, 0.21)])
def test_exact_scalers_give_members_away(kept, least):
    assert baseline(CANCER, Keeps(kept=kept)).risk.value > least


@pytest.mark.parametrize("noisy", [False, True])
def test_coarse_scalers_do_not(noisy):
    def kept(table):
        return Encoder.fit(table, np.random.default_rng(int(table.values.sum())) if noisy else None)

    found = baseline(CANCER, Keeps(kept=kept))
    assert (found.risk.value < 0.03, found.model_exposure.queries_only) == (True, False)


@pytest.mark.parametrize(
    ("kept", "least"),
    [
        (lambda table: table.values.copy(), 0.95),
        (lambda table: {"deep": [table.values[:, 3].tolist()]}, 0.95),
        (lambda table: np.convolve(np.sort(table.values[:, 0]), [0.5, 0.5], "valid")[::2], 0.9),
        (lambda table: np.array([table.values[table.labels == label].mean(axis=0) for label in (0, 1)]), 0.2),
    ],
    ids=["rows", "one column", "midpoints", "means by class"],
)
def test_what_a_strangers_model_stores(kept, least):
    assert baseline(NOISE, Keeps(kept=kept), repeats=4).risk.value > least


def test_listed_categories():
    names = RNG.integers(300, size=300).astype(str).astype(object) + "th street"
    table = pettk.api.read_table(NOISE[["x0", "target"]], target="target")
    words, codes = np.unique(names, return_inverse=True)
    street = pettk.api.Column(name="street", kind="categorical", categories=tuple(words))
    table = replace(table, columns=(street,), values=codes[:, None].astype(float))
    assert baseline(table, Keeps(kept=lambda rows: rows.columns), repeats=4).risk.value > 0.5
    assert baseline(table, Keeps(kept=Encoder.fit), repeats=4).risk.value < 0.05


@pytest.mark.parametrize("model", ["logistic c=100", "linear"])
def test_linear_weights_tell_more_than_their_answers(model):
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 60))).add_prefix("x")
    noise = np.random.default_rng(2).normal(size=400)
    found = baseline(wide.assign(target=noise if model == "linear" else noise > 0), model, ["lira", "parameters"])
    assert found.attacks["parameters"]["advantage"].value > found.attacks["lira"]["advantage"].value + 0.02


def test_boosting_lets_go_of_its_bins():
    assert baseline(NOISE, "boosting trees=1 depth=1", repeats=4).risk.value < 0.1


@pytest.mark.parametrize(
    ("steps", "least"),
    [
        ((StandardScaler(), DummyClassifier()), 0.15),
        ((MinMaxScaler(), DummyClassifier()), 0.08),
        ((StandardScaler(), KNeighborsClassifier(100)), 0.95),
    ],
    ids=["means", "ends", "rows"],
)
def test_an_audit_reads_a_pipeline(steps, least):
    train, holdout = NOISE[:150], NOISE[150:]
    fitted = make_pipeline(*steps).fit(train.drop(columns="target"), train.target)
    found = pettk.audit_model(fitted, train, holdout, target="target", attacks="parameters")
    assert (found.risk.value > least, found.exposure.queries_only) == (True, False)


def test_an_audit_finds_a_leak_that_the_references_lack():
    train, holdout = NOISE[:150], NOISE[150:]
    fitted = LogisticRegression().fit(train.drop(columns="target"), train.target)
    fitted.rows_ = train.drop(columns="target").to_numpy()
    assert pettk.audit_model(fitted, train, holdout, target="target", attacks="parameters").risk.value > 0.9


@pytest.mark.filterwarnings("ignore")
def test_an_audit_reads_an_onnx_file(tmp_path):
    train, holdout = NOISE[:150], NOISE[150:]
    exact = {"centre": train.mean()[:-1].to_numpy(), "scale": train.std(ddof=0)[:-1].to_numpy()}
    model = pettk.private_model(train, target="target", pet="gradient:laplace scale=10", model="mlp epochs=1")
    model._predictor = replace(model._predictor, encoder=replace(model._predictor.encoder, **exact))
    model.save(tmp_path / "model.onnx")
    loaded = pettk.load_model(tmp_path / "model.onnx")
    found = pettk.audit_model(loaded, train, holdout, target="target", attacks="parameters", references=2)
    assert (found.attacks["parameters"]["attack-auc"].low > 0.55, found.exposure.queries_only) == (True, False)


def test_a_function_is_audited_for_queries_only(tmp_path):
    train, holdout = NOISE[:150], NOISE[150:]
    fitted = LogisticRegression().fit(train.drop(columns="target"), train.target)
    found = pettk.audit_model(lambda rows: fitted.predict_proba(rows), train, holdout, target="target")
    assert json.loads(found.to_json())["exposure"]["queries_only"] is True
    assert "queries only" in found.skipped["parameters"]
    found.save_report(tmp_path / "report.html")
    assert "risk is for queries only" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("part", [threading.Lock(), bytes(5000)], ids=["no pickle", "own format"])
def test_a_model_that_cannot_be_read_says_so(part):
    with pytest.raises(Incompatible, match="queries only"):
        Contents.of({"part": part})


def test_contents_are_found_wherever_pickle_would_find_them():
    words = OneHotEncoder().fit([["north"], ["south"]])
    ridge = Ridge().fit([[0.0], [1.0]], [0.0, 1.0])
    found = Contents.of(lambda rows: (words, ridge.predict(rows)))
    assert ("north", "south") in found.labels.values()
    assert found.numbers["ridge.coef_"].tolist() == ridge.coef_.tolist()


def test_without_references_it_does_not_count_as_strong():
    found = baseline(NOISE, "forest trees=5", repeats=2)
    assert (found.risk.value > 0.5, found.model_exposure.strong) == (True, False)


def test_stored_results_say_that_no_file_was_read(cli, tmp_path):
    stored = Path(__file__).parents[2] / "fixtures" / "results-format-1.json"
    _, _, err = cli("report", stored, "--out", tmp_path / "report.html")
    for text in (err, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "did not attack the parameters" in text
