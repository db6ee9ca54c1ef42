import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import pettk

# Pickled by pettk 0.1.0 on a made-up table. Users hold files like these, so they are never edited or made again.
STORED = Path(__file__).parents[1] / "fixtures" / "models-format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a pickled function runs only on the Python that made it")
@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_of_format_1_predicts_as_it_did(name, tmp_path):
    model = pettk.load_model(STORED / f"{name}.pickle")
    (tmp_path / "again.pickle").write_bytes(pickle.dumps(model))
    for loaded in (model, pettk.load_model(tmp_path / "again.pickle")):
        found = loaded.predict_proba(STORED / "rows.csv")[:, 1]
        np.testing.assert_allclose(found, EXPECTED[name]["probabilities"], atol=1e-6)
        assert loaded.guarantee_.summary == EXPECTED[name]["guarantee"]
        assert list(loaded.classes_) == ["no", "yes"]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "cannot read"), (b"a,b", "not a pickled"), (pickle.dumps([1]), "holds a list")]
)
def test_what_is_no_model_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "m.pickle").write_bytes(content)
    with pytest.raises(pettk.InputError, match=message):
        pettk.load_model(tmp_path / "m.pickle")
