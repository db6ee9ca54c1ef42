import datetime
import inspect
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import pettk
from pettk.data.options import TableOptions

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 200)
    return pd.DataFrame(
        {
            "age": age,
            "town": rng.choice(["Ayr", "Bath"], 200),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, 200), "D"),
            "ill": np.where(age + rng.normal(0, 5, 200) > 50, "1", "0"),
        }
    )


@pytest.mark.parametrize(
    "estimator",
    [
        lambda: pettk.PrivateClassifier(pet="dp:logistic epsilon=10000"),
        lambda: pettk.PrivateRegressor(pet="dp:linear epsilon=10000"),
    ],
)
def test_scikit_learns_checks_pass_once_the_secret_noise_is_fixed(estimator, monkeypatch):
    for module in ("handover", "private_model"):
        monkeypatch.setattr(f"pettk.workflows.{module}.secure_generator", partial(np.random.default_rng, 0))
    assert sum(result["status"] == "passed" for result in check_estimator(estimator())) > 40


def test_an_unfitted_classifier_cross_validates_with_labels_as_they_were_given(frame):
    model = pettk.PrivateClassifier(pet="synthetic:cart", model="logistic")
    assert cross_val_score(model, frame[["age", "town"]], frame.ill, cv=2, scoring="accuracy").mean() > 0.75


def test_an_array_keeps_its_width_when_a_column_is_set_aside(frame):
    rows = np.c_[np.arange(200), frame.age]
    model = pettk.PrivateClassifier(pet="synthetic:cart", model="logistic").fit(rows, frame.ill)
    assert list(model.feature_names_in_) == ["1"]
    assert model.score(rows, frame.ill) > 0.75


def test_a_dict_is_read_as_a_schema_file_is(frame, tmp_path):
    (tmp_path / "s.toml").write_text(
        'target = "ill"\ncolumns.age.bounds = [0, 99]\ncolumns.seen.bounds = [2020-01-01, 2021-01-01]\n'
        'columns.town.categories = ["Ayr", "Bath", "Cork"]\n'
    )
    columns = {
        "age": {"bounds": (0, np.int64(99))},
        "seen": {"bounds": [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]},
        "town": {"categories": np.array(["Ayr", "Bath", "Cork"])},
    }
    schema = {"target": "ill", "columns": columns}
    run = partial(pettk.evaluate, frame, pets=["synthetic:cart"], attacks=[], metrics=["accuracy"], repeats=1, jobs=1)
    given = run(schema=schema, models=["logistic"])
    assert given.run.reading == run(schema=tmp_path / "s.toml", models=["logistic"]).run.reading
    assert "--schema SCHEMA" in " ".join(given.run.data_arguments)
    assert schema == {"target": "ill", "columns": columns}
    with pytest.raises(pettk.InputError, match="column 'age': there is no key 'bound'"):
        pettk.inspect(frame, schema={"columns": {"age": {"bound": [0, 1]}}})


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas])
def test_polars_and_arrow_tables_are_data(frame, convert):
    frame["age"] = frame.age.astype("Int64").mask(frame.index < 10)
    made = pettk.protect(convert(frame), target="ill", pet="synthetic:cart").to_frame()
    assert list(made) == list(frame)
    assert (made.age.dtype.kind, made.seen.dtype.kind, set(made.town)) == ("i", "M", {"Ayr", "Bath"})
    model = pettk.PrivateClassifier(pet="synthetic:cart", model="logistic").fit(convert(frame[["age"]]), frame.ill)
    assert list(model.predict(convert(frame))) == list(model.predict(frame))


def test_data_given_in_the_wrong_place_is_refused_unseen(frame):
    secret = pd.DataFrame({"who": ["Ada Secret", "Bob Secret"] * 5})
    calls = {
        pettk.protect: {"pet": "synthetic:cart"},
        pettk.private_model: {"pet": "dp:logistic"},
        pettk.preview: {"pets": ["synthetic:cart"]},
        pettk.inspect: {},
    }
    shown = []
    for function, usual in calls.items():
        names = {*inspect.signature(function).parameters, *TableOptions.__dataclass_fields__}
        switches = {"progress", "cache", "screening", "overwrite"}
        for name in sorted(names - {"table_options", "arguments", "options", *switches}):
            wrong = [secret, secret.who, secret.to_numpy(), secret.to_dict("records")]
            for value in wrong[name == "data" :] + [secret.to_csv()] * (name == "data"):
                try:
                    with warnings.catch_warnings(action="ignore"):
                        function(**{"data": frame, "target": "ill", **usual, name: value})
                    shown.append((function.__name__, name, type(value).__name__, "accepted"))
                except Exception as error:
                    if not isinstance(error, pettk.InputError) or "Secret" in str(error):
                        shown.append((function.__name__, name, type(value).__name__, str(error)[:60]))
    assert not shown, "\n".join(map(str, shown))
