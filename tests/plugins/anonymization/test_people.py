"""With --group, k and l count people. The written file is checked with pandas alone."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pettk
from pettk.api import InputError
from pettk.testing import example_table
from pettk_plugins.anonymization import Generalize, Mondrian

both = pytest.mark.parametrize("name", ["anonymize:mondrian", "anonymize:generalize"])


def visits(rows_each, rng):
    """Age and sex are a person's own, and the ward changes. `trace` is released as it is, and tells whose a row is."""
    person = np.repeat(np.arange(len(rows_each)), rows_each)
    own = {"age": rng.integers(18, 90, len(rows_each)), "sex": rng.choice(["f", "m"], len(rows_each))}
    return pd.DataFrame(
        {
            "person": [f"P{number:03d}" for number in person],
            **{name: values[person] for name, values in own.items()},
            "ward": rng.choice(["east", "west", None], len(person), p=[0.6, 0.3, 0.1]),
            "trace": person + 0.5,
            # A few people have every diagnosis, and the others only the first.
            "diagnosis": np.where(person % 4 == 0, rng.choice(["a", "b", "c"], len(person)), "a"),
        }
    )


def written_groups(rows, pet, quasi_identifiers, folder):
    out = folder / "out.csv"
    options = {"target": "diagnosis", "group": "person", "quasi_identifiers": quasi_identifiers, "keep": ["trace"]}
    protected = pettk.protect(rows, pet=pet, out=out, overwrite=True, **options)
    assert protected.guarantee.unit == "person"
    assert "rows-not-people" not in protected.guarantee.caveats
    return pd.read_csv(out, dtype=str, keep_default_na=False).groupby(quasi_identifiers)


def has_diverse_people(group, l):
    pairs = set(zip(group.trace, group.diagnosis, strict=True))
    return any(all(len(set(side)) == l for side in zip(*chosen, strict=True)) for chosen in combinations(pairs, l))


@both
def test_eight_visits_of_one_person_are_no_group(name, tmp_path):
    groups = written_groups(visits([8] * 50, np.random.default_rng(0)), f"{name} k=5", ["age", "sex"], tmp_path)
    assert groups.trace.nunique().min() >= 5
    assert groups.ngroups >= 4


@both
@settings(max_examples=12)
@given(st.integers(0, 2**32), st.sampled_from([2, 5, 11]), st.sampled_from([1, 2, 3]))
def test_k_and_l_hold_for_people_with_1_to_20_rows(tmp_path, name, seed, k, l):
    rng = np.random.default_rng(seed)
    rows = visits(rng.integers(1, 21, 60), rng)
    groups = written_groups(rows, f"{name} k={k} l={l}", ["age", "sex", "ward"], tmp_path)
    assert groups.trace.nunique().min() >= k
    assert all(has_diverse_people(group, l) for _, group in groups)
    assert groups.ngroups > 1


@pytest.mark.parametrize("anonymizer", [Mondrian, Generalize])
def test_what_the_people_cannot_meet_is_refused(anonymizer):
    people = np.arange(60) // 15
    table = replace(example_table(60, classes=3), people=people, labels=np.where(people == 0, np.arange(60) % 3, 0))
    with pytest.raises(InputError, match="k=5 cannot be met by 4 people"):
        anonymizer(k=5).check(table)
    with pytest.raises(InputError, match="has 2 distinct values from different people"):
        anonymizer(k=2, l=3).check(table)


@pytest.mark.parametrize("anonymizer", [Mondrian, Generalize])
def test_people_with_one_row_each_are_as_rows(anonymizer):
    table, pet, rng = example_table(), anonymizer(l=2), np.random.default_rng(0)
    people = replace(table, people=rng.permutation(len(table)) * 3)
    assert pet.release(people, rng).details == pet.release(table, rng).details
