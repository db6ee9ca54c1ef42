"""Copying is told from a lean towards members by the size of the effect."""

import numpy as np
import pandas as pd
import pytest

import pettk
from pettk.protocol.checks import Checks, copying
from pettk.protocol.rounds import make_rounds
from pettk.risk.copies import find_copies
from pettk.testing.tables import example_table

MATCHING = ["exact-match", "nearest-record"]


def judged(rows, repeats, own, other, gap):
    """Members are matched with probability `own`, and held-out rows with `other`."""
    table = example_table(rows)
    rounds = make_rounds(table, repeats=repeats, train_fraction=0.5, seed=0)
    matched = np.random.default_rng(0).random(rounds.members.shape) < np.where(rounds.members, own, other)
    return find_copies(np.where(matched, gap, np.inf), rounds, table)


@pytest.mark.parametrize("gap", [0, 0.08], ids=["exact", "near"])
@pytest.mark.parametrize(("rows", "repeats"), [(4000, 1), (4000, 2), (4000, 16), (20_000, 1), (20_000, 8)])
def test_the_verdict_depends_on_the_size_of_the_effect_and_not_on_rows_or_rounds(rows, repeats, gap):
    lean, copies = judged(rows, repeats, 0.085, 0.05, gap), judged(rows, repeats, 0.04, 0.005, gap)
    assert (lean.significant, lean.copying, copies.copying) == (True, False, True)
    assert copies.members == pytest.approx(0.04 * rows / 2, rel=0.3)


def people(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "pay": rng.lognormal(9 + age / 90, 0.5).round(),
            "weight": rng.normal(75, 12, rows).round(1),
            "town": rng.choice(list("abcdef"), rows),
            "ill": rng.choice(["no", "yes"], rows),
        }
    )


@pytest.mark.parametrize("held_out", [1000, 250])
def test_five_verbatim_rows_of_many_values_are_copies_though_the_risk_hardly_moves(held_out):
    train = people(1000, 0)
    found = pettk.audit(train, people(held_out, 1), pd.concat([people(1000, 2), train[:5]]), attacks=MATCHING)
    exposure = found.exposure
    assert (exposure.copies_rows, exposure.matched_members, exposure.matched_by_chance) == (True, 5, 0)
    assert (found.copied_rows, found.risk.low) == ((0, 1, 2, 3, 4), 0)


def answers(rows, seed):
    """Seven columns that mostly agree, so that a few rows are common and the others rare."""
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random((rows, 6)) < 0.7, rng.integers(20, size=(rows, 1)), rng.integers(20, size=(rows, 6)))
    frame = pd.DataFrame(codes).add_prefix("q").map("v{}".format)
    return frame.assign(ill=rng.choice(["no", "yes"], rows))


def test_the_counts_are_those_of_a_plain_join():
    train, holdout = answers(800, 0), answers(400, 1)
    release = pd.concat([answers(400, 2), train[:400]])
    exposure = pettk.audit(train, holdout, release, attacks=MATCHING, no_group=True).exposure
    own, other = (len(side.merge(release.drop_duplicates())) for side in (train, holdout))
    assert exposure.copies_rows
    assert (exposure.matched_members, exposure.matched_by_chance) == (own, pytest.approx(2 * other))


def test_synthesizers_that_lean_towards_members_do_not_copy_but_faint_noise_does():
    pets = ["synthetic:mst epsilon=10", "synthetic:cart", "input:laplace epsilon=1000"]
    options = {"models": "naive-bayes", "metrics": "accuracy", "share": "table", "jobs": 1, "cache": False}
    cells = pettk.evaluate(answers(1500, 0), target="ill", pets=pets, attacks="exact-match", no_group=True, **options)
    mst, cart, noise = (cell.table_exposure for cell in cells.cells[1:])
    assert cart.copies_p_value < 1e-6
    assert mst.matched_members > mst.matched_by_chance > 5
    assert (mst.copies_rows, cart.copies_rows, noise.copies_rows) == (False, False, True)


@pytest.mark.parametrize(("count", "words"), [(2200, "the values of"), (3000, "a copy of")])
def test_the_check_of_a_release_keeps_the_word_for_the_same_size_of_effect(count, words):
    empty = {"rare_values": {}, "blanked_cells": 0, "unchanged_columns": (), "impossible_rows": 0}
    checks = Checks(copied_rows=count, copied_by_chance=1000, shared_combinations=0, shared_by_chance=0, **empty)
    (found,) = copying(checks, example_table(100), example_table(100))
    assert found == f"{count:,} rows with {words} one real person's row, where chance explains about 1,000"


def test_protect_says_what_it_counts_with_chance_beside_it(cli, tmp_path):
    people(300, 0).to_csv(tmp_path / "t.csv", index=False)
    words = ["--data", tmp_path / "t.csv", "--target", "ill", "--out", tmp_path / "out.csv"]
    out = cli("protect", *words, "--pet", "input:laplace epsilon=1")[1]
    assert "0 rows equal a unique real row exactly (chance explains 0; near copies are not counted here)" in out
