import numpy as np
import pandas as pd
import pytest

from pettk import InputError
from pettk.base.options import flags
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.protocol.population import sampled


def test_the_key_follows_every_option_that_changes_the_table(read, people):
    changes = [
        {},
        {"target": "smoker"},
        {"classes": "no,yes"},
        {"classes": "yes,no"},
        {"drop": "age"},
        {"keep": "patient_id"},
        {"group": "zip"},
        {"sensitive": "zip"},
        {"quasi_identifiers": "age"},
        {"rare_below": 1},
        {"missing": "Lyon"},
        {"decimal": ","},
    ]
    loaded = [read(people, **change) for change in changes]
    assert len({one.key for one in loaded}) == len(changes)
    assert len({one.cells_sha256 for one in loaded}) == 1


def test_the_key_ignores_what_cannot_change_a_release(read, people):
    text = people.to_csv(index=False)
    same = [read(text), read(text.encode("utf-16"), name="other.csv"), read(text, max_rows=999), read(people)]
    assert len({one.key for one in same}) == 1
    assert read(people.to_csv(index=False, sep=";")).key != same[0].key


def test_a_wide_table_has_the_key_of_its_cells_at_full_precision():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 110)))
    single, exact = (load_table(frame, TableOptions(), exact=exact) for exact in (False, True))
    assert (single.table.values.dtype, single.key) == (np.float32, exact.key)
    frame.iloc[0, 0] += 1e-12
    assert load_table(frame, TableOptions()).key != single.key


def test_the_cells_are_known_in_any_format_and_order(read, people):
    moved = people.sample(frac=1, random_state=0).iloc[:, ::-1].rename(columns={"age": "years"})
    assert read(moved.to_csv(index=False, na_rep="NA")).cells_sha256 == read(people).cells_sha256
    assert read(people.assign(age=people.age + 1)).cells_sha256 != read(people).cells_sha256


@pytest.mark.parametrize("ready", [False, True])
def test_classes_are_declared(read, people, ready):
    source = read(people).table if ready else people
    table = read(source, classes="yes,maybe,no").table
    assert (table.classes, table.classes_declared) == (("yes", "maybe", "no"), True)
    assert [table.classes[label] for label in table.labels] == people.y.tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"classes": "no"},
        {"classes": "no,yes", "bins": 2},
        {"classes": "no,yes", "target": None},
        {"group": "zip", "no_group": True},
    ],
)
def test_options_that_do_not_fit_are_refused(read, people, options):
    with pytest.raises(InputError, match=r"--classes|--no-group"):
        read(people, **options)


def test_a_switch_is_a_flag_with_no_value():
    assert flags(TableOptions(no_group=True).given()) == ["--no-group"]


@pytest.mark.parametrize("ready", [False, True])
def test_a_dropped_column_is_handed_back_beside_a_sample(read, people, ready):
    people.loc[3, "y"] = None
    source = read(people).table if ready else people
    loaded = sampled(load_table(source, TableOptions(target="y", drop="age"), beside=["AGE", "zip"]), 50, 0)
    expected = sampled(read(people), 50, 0).table
    assert loaded.with_beside().names == (*loaded.table.names, "age")
    np.testing.assert_array_equal(loaded.with_beside().values[:, -1], expected.values[:, expected.index("age")])
