import numpy as np
import pandas as pd
import pytest

from pettk.data.loading import load_table
from pettk.data.options import TableOptions


@pytest.fixture
def read(tmp_path):
    """Load text, bytes or a DataFrame, with the target `y` unless another is given."""

    def load(content, name="table.csv", **options):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return load_table(content, TableOptions(**{"target": "y", **options}))

    return load


@pytest.fixture
def column(read):
    """Load these cells from a file. Gives their Column (or why it was set aside), values and warnings."""

    def load(cells, name="x", delimiter=",", **options):
        rows = np.arange(len(cells))
        frame = pd.DataFrame({name: cells, "other": rows**2 % 13, "y": rows // 2 % 2})
        loaded = read(frame.to_csv(index=False, sep=delimiter), **{"no_group": "group" not in options, **options})
        warnings = " | ".join(warning for warning in loaded.summary.warnings if repr(name) in warning)
        if name in loaded.summary.dropped:
            return loaded.summary.dropped[name], None, warnings
        found, values = loaded.table.columns[0], loaded.table.values[:, 0]
        shown = [None if np.isnan(v) else v if found.numeric else found.categories[int(v)] for v in values]
        return found, shown, warnings

    return load


@pytest.fixture(scope="session")
def assert_same():
    def check(left, right):
        assert left.columns == right.columns
        assert left.classes == right.classes
        np.testing.assert_array_equal(left.values, right.values)
        np.testing.assert_array_equal(left.labels, right.labels)

    return check


@pytest.fixture
def people():
    """A made-up hospital export."""
    rng = np.random.default_rng(0)
    rows = 120
    frame = pd.DataFrame(
        {
            "patient_id": rng.permutation(rows) * 7 + 1000,
            "name": [f"Person {chr(65 + i % 26)}{chr(97 + i // 26)}" for i in range(rows)],
            "age": rng.integers(18, 90, rows),
            "y": rng.choice(["no", "yes"], rows),
            "weight": rng.normal(75, 12, rows).round(1),
            "admitted": (pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D")).date,
            "zip": rng.choice(["00501", "01234", "98765"], rows),
            "city": rng.choice(["Lyon", "São Paulo", "St John's, NL"], rows),
            "smoker": rng.random(rows) < 0.3,
        }
    )
    frame.loc[::10, "weight"] = np.nan
    frame.loc[5::20, "city"] = None
    return frame
