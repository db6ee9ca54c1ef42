import numpy as np
import pytest

from pettk.api import Claim, Comparison, Draws


def draws(value, spread=0.002, seed=0):
    """A figure whose rounds and resamples vary by `spread`."""
    rng = np.random.default_rng(seed)
    rounds, resamples = rng.normal(size=8), rng.normal(size=200)
    return Draws(value + spread * (rounds - rounds.mean()), value + spread * resamples, np.arange(8) // 2, 1000)


def judged(*differences, **options):
    comparisons = [Comparison(label=f"part {i}", difference=one, **options) for i, one in enumerate(differences)]
    return Claim.judge("It is so", paper="Figure 1", measure="A less B", comparisons=comparisons)


@pytest.mark.parametrize(
    ("expected", "value", "spread", "verdict"),
    [
        ("positive", 0.1, 0.01, "holds"),
        ("positive", -0.1, 0.01, "does not hold"),
        ("positive", 0.1, 0.2, "inconclusive"),
        ("positive", -0.1, 0.2, "inconclusive"),
        ("positive", 0.0, 0.001, "does not hold"),
        ("positive", 1e-12, 0.0, "does not hold"),
        ("zero", 0.0, 0.001, "holds"),
        ("zero", 0.0, 0.2, "inconclusive"),
        ("zero", 0.1, 0.01, "does not hold"),
        ("zero", -0.1, 0.01, "does not hold"),
        ("not negative", 0.1, 0.01, "holds"),
        ("not negative", -0.002, 0.001, "holds"),
        ("not negative", 0.0, 0.2, "inconclusive"),
        ("not negative", -0.1, 0.01, "does not hold"),
    ],
)
def test_the_interval_decides_and_not_the_mean(expected, value, spread, verdict):
    assert judged(draws(value, spread), expected=expected).verdict == verdict


def test_every_part_must_hold_and_one_refutes():
    gain, loss, unclear = draws(0.1), draws(-0.1), draws(0.1, 0.2)
    assert judged(gain, gain).verdict == "holds"
    assert judged(gain, unclear).verdict == "inconclusive"
    refuted = judged(gain, unclear, loss)
    assert refuted.verdict == "does not hold"
    assert refuted.measured.startswith("A less B: part 0 +0.100 [+0.09")
    assert "], holds; part 1" in refuted.measured


def test_what_was_not_measured_gives_no_verdict_and_no_number():
    for claim in (judged(), judged(draws(np.nan))):
        assert claim.verdict == "inconclusive"
        assert claim.measured.endswith("not measured")


def test_many_parts_do_not_refute_a_true_claim_by_chance():
    rng = np.random.default_rng(0)

    def at_the_margin():
        return draws(-0.01 + rng.normal(scale=0.05), 0.05, seed=rng.integers(1000))

    parts = [[at_the_margin() for _ in range(20)] for _ in range(40)]
    together = sum(judged(*some, expected="not negative").verdict == "does not hold" for some in parts)
    apart = sum(any(judged(one, expected="not negative").verdict == "does not hold" for one in some) for some in parts)
    assert together <= 3 < apart
