import hashlib
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.api import Attack, Scores


def people(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "pay": rng.lognormal(10, 0.5, rows).round(),
            "weight": rng.normal(75, 12, rows).round(1),
            "height": rng.normal(170, 9, rows).round(),
            "town": rng.choice(["Ash", "Birch", "Cedar", "Elm"], rows),
            "ill": rng.choice(["no", "yes"], rows),
        }
    )


TRAIN, HOLDOUT, FRESH = people(400, 0), people(250, 1), people(400, 2)
PLANTED = tuple(range(100, 130))
LEAKY = pd.concat([FRESH, TRAIN.iloc[list(PLANTED)]])


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def run(release, *words, train=TRAIN, holdout=HOLDOUT):
        flags = []
        for name, frame in (("train", train), ("holdout", holdout), ("release", release)):
            frame.to_csv(tmp_path / f"{name}.csv", index=False)
            flags += [f"--{name}", tmp_path / f"{name}.csv"]
        return cli("audit", *flags, *words)

    return run


def test_json_names_the_planted_rows(audit):
    status, out, _ = audit(LEAKY, "--target", "ill", "--format", "json")
    found = json.loads(out)
    assert (status, found["format"], found["copied_rows"]) == (0, 1, list(PLANTED))
    assert {"marginals", "reconstruction", "combined", "linkability"} < set(found["attacks"])
    assert found["risk"]["low"] <= found["risk"]["value"] < 30 / 400 + 0.05
    assert found["risk"]["high"] > 30 / 400
    assert audit(LEAKY, "--target", "ill", "--format", "json")[1] == out


def test_the_terminal_fits_80_columns_and_shows_no_cell(audit):
    status, out, _ = audit(LEAKY, "--target", "ill", "--most-exposed", "3")
    assert status == 0
    assert "THE RELEASE COPIES ROWS: it matches 30 training rows" in out
    assert max(map(len, out.splitlines())) <= 80
    assert "…" not in out
    assert "Birch" not in out


def test_fresh_rows_raise_no_alarm():
    found = pettk.audit(TRAIN, HOLDOUT, FRESH, target="ill")
    assert (found.copied_rows, found.exposure.copies_rows, found.risk.low, found.warnings) == ((), False, 0, ())


def test_jittered_copies_are_found():
    jittered = LEAKY.copy()
    numbers = ["age", "pay", "weight", "height"]
    jittered[numbers] += np.random.default_rng(0).normal(0, 0.02 * TRAIN[numbers].std(), (len(LEAKY), 4))
    copied = set(pettk.audit(TRAIN, HOLDOUT, jittered, target="ill").copied_rows)
    assert len(copied & set(PLANTED)) >= 28
    assert len(copied - set(PLANTED)) <= 3


def test_reordered_missing_and_generalised_columns():
    release = LEAKY.drop(columns="ill").iloc[:, ::-1].assign(town="*")
    release["age"] = [f"{low}-{low + 9}" if low < 50 else f"[{low}, {low + 10})" for low in LEAKY["age"] // 10 * 10]
    found = pettk.audit(TRAIN, HOLDOUT, release, target="ill")
    assert set(PLANTED) <= set(found.copied_rows)
    assert "--sensitive" in found.skipped["inference"]


def test_rows_keep_their_number_in_the_file_when_others_are_dropped():
    unlabelled = TRAIN.assign(ill=TRAIN["ill"].where(TRAIN.index >= 7))
    found = pettk.audit(unlabelled, HOLDOUT, LEAKY, target="ill", most_exposed=5)
    assert found.copied_rows == PLANTED
    assert set(found.exposure.most_exposed) <= set(PLANTED)


def test_a_few_copies_are_named_without_an_alarm():
    found = pettk.audit(TRAIN, HOLDOUT, pd.concat([FRESH, TRAIN[:3]]), target="ill")
    assert (found.copied_rows, found.exposure.copies_rows) == ((0, 1, 2), False)


def test_chance_matches_in_a_table_of_few_possible_rows_are_no_copies():
    train, holdout, fresh = (frame[["age", "town", "ill"]] for frame in (TRAIN, HOLDOUT, FRESH))
    found = pettk.audit(train, holdout, fresh, target="ill")
    assert len(found.matched_rows) > 100
    assert (found.copied_rows, found.fair_control) == ((), True)


def test_a_release_that_hides_most_columns_does_not_spoil_the_control():
    found = pettk.audit(TRAIN, HOLDOUT, TRAIN.assign(age="*", pay="*", weight="*", height="*"), target="ill")
    assert (found.fair_control, found.copied_rows, found.risk.low) == (True, (), 0)


@pytest.mark.parametrize(("holdout", "release"), [(TRAIN[:200], TRAIN), (HOLDOUT, pd.concat([TRAIN, HOLDOUT]))])
def test_a_control_that_went_into_the_release_is_not_taken_for_safety(audit, holdout, release):
    found = pettk.audit(TRAIN, holdout, release, target="ill")
    assert (found.fair_control, found.risk.high, len(found.copied_rows)) == (False, 1, 400)
    _, out, err = audit(release, holdout=holdout)
    assert "NO CONTROL" in out
    assert "of the held-out rows" in err


def test_a_broken_attack_costs_no_other():
    @dataclass(frozen=True, kw_only=True)
    class Broken(Attack):
        name = "broken"
        needs = frozenset({"release"})

    found = pettk.audit(TRAIN, HOLDOUT, TRAIN, attacks=[Broken, "exact-match"])
    assert (list(found.errors), found.risk.value) == (["broken"], 1)


@pytest.mark.parametrize(
    ("words", "holdout", "message"),
    [
        (["--attack", "lira"], HOLDOUT, "lira attacks a model"),
        (["--attack", "densty"], HOLDOUT, "did you mean 'density'"),
        (["--most-exposed", "-1"], HOLDOUT, "--most-exposed"),
        ([], HOLDOUT[:4], "--holdout has 4 rows"),
    ],
)
def test_bad_input_gets_one_line(audit, words, holdout, message):
    status, out, err = audit(FRESH, *words, holdout=holdout)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_twenty_rows_planted_among_2000_of_adult(shared_data):
    rows = pd.read_csv(shared_data / "adult.csv.gz").sample(6000, random_state=0)
    train, holdout, fresh = rows[:2000], rows[2000:4000], rows[4000:]
    attacks = ["exact-match", "nearest-record"]
    assert not pettk.audit(train, holdout, fresh, target="income", attacks=attacks).copied_rows
    jittered = train[:20].assign(fnlwgt=train["fnlwgt"][:20] * 1.01, age=train["age"][:20] + 0.3)
    found = pettk.audit(train, holdout, pd.concat([fresh, jittered]), target="income", attacks=attacks)
    assert found.exposure.copies_rows
    assert sum(row < 20 for row in found.copied_rows) >= 18


def test_one_release_of_shuffled_columns_gives_its_members_away():
    shuffled = TRAIN.apply(lambda column: np.random.default_rng(len(column.name)).permutation(column))
    found = pettk.audit(TRAIN, HOLDOUT, shuffled, attacks=["nearest-record", "marginals", "reconstruction", "combined"])
    advantage = {name: figures["advantage"].value for name, figures in found.attacks.items()}
    assert advantage.pop("nearest-record") < 0.2
    assert min(advantage.values()) > 0.7


def test_an_attack_that_declares_no_tasks_runs_without_a_target():
    @dataclass(frozen=True, kw_only=True)
    class Heavy(Attack):
        """Looks for a row's weight."""

        name = "heavy"
        needs = frozenset({"release"})

        def score(self, evidence, rng):
            return Scores(1.0 * np.isin(evidence.rows.values[:, 2], evidence.release.values[:, 2]))

    assert pettk.audit(TRAIN, HOLDOUT, TRAIN, attacks=[Heavy()]).risk.low > 0.3


def test_a_person_on_both_sides_spoils_the_control():
    train, holdout = TRAIN.assign(person=np.arange(400) // 2), HOLDOUT.assign(person=np.arange(250) // 2 + 150)
    found = pettk.audit(train, holdout, FRESH, group="person", attacks="exact-match")
    assert not found.fair_control
    assert "50 people have both training and held-out rows; hold out whole people, or give --no-group" in found.warnings


def test_the_epsilon_in_a_side_file_is_checked(cli, tmp_path):
    out, side = tmp_path / "release.csv", tmp_path / "release.csv.json"
    TRAIN.to_csv(tmp_path / "train.csv", index=False)
    HOLDOUT.to_csv(tmp_path / "holdout.csv", index=False)
    pettk.protect(TRAIN.drop(columns="town"), target="ill", pet="input:laplace epsilon=3", out=out)

    def audited():
        return pettk.audit(TRAIN, HOLDOUT, out, target="ill", attacks="exact-match")

    found = audited().to_dict()
    assert (found["guarantee"]["epsilon"], found["dp_check"]["violated"]) == (3, False)
    TRAIN.to_csv(out, index=False)
    assert (audited().dp_check, "has changed since" in " ".join(audited().warnings)) == (None, True)
    stated = json.loads(side.read_text(encoding="utf-8"))
    stated["guarantee"]["epsilon"], stated["sha256"] = 0.5, hashlib.sha256(out.read_bytes()).hexdigest()
    side.write_text(json.dumps(stated), encoding="utf-8")
    files = ["--train", tmp_path / "train.csv", "--holdout", tmp_path / "holdout.csv", "--release", out]
    assert "FALSE GUARANTEE" in cli("audit", *files, "--target", "ill", "--attack", "exact-match")[1]
    side.write_text("[]", encoding="utf-8")
    assert "is not a side file" in " ".join(audited().warnings)
