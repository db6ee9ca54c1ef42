import re

import numpy as np
import pytest

from pettk_kernels.keys import fresh_keys


def drawn(real, count=None, seed=0):
    return fresh_keys(real, count or len(real), np.random.default_rng(seed))


def scattered(count, digits):
    return [str(key) for key in np.random.default_rng(1).choice(9 * 10 ** (digits - 1), count) + 10 ** (digits - 1)]


@pytest.mark.parametrize(
    ("real", "pattern"),
    [
        ([f"P-{n:05}" for n in range(2000)], r"P-\d{5}"),
        ([f"{'EU' if n % 3 else 'US'}/{n:04}x" for n in range(300)], r"[EU][US]/\d{4}x"),
        ([str(n) for n in range(1, 1051)], r"[2-9]\d{3}"),
        ([str(n) for n in range(1, 60)], r"[1-9]\d\d"),
        (scattered(500, 8), r"[1-9]\d{7}"),
        ([f"{n * 2654435761 % 2**32:08x}" for n in range(1, 300)], r"[0-9a-f]{8}"),
        (["only", "three", "keys!"], r"[1-9]\d{5}"),
    ],
)
def test_keys_are_distinct_unreal_and_of_the_pattern(real, pattern):
    keys = drawn(real)
    assert len(set(keys)) == len(real)
    assert not set(keys) & set(real)
    assert all(re.fullmatch(pattern, key) for key in keys)


def test_the_gaps_of_a_crowded_range_do_not_show_the_members():
    everyone = [str(n) for n in range(1000, 10_000)]
    members = [key for key, coin in zip(everyone, np.random.default_rng(2).random(9000), strict=True) if coin < 0.4]
    # Even a short release: any key of this range would be known for an outsider's.
    assert not {*drawn(members), *drawn(members, 10)} & set(everyone)


def test_one_odd_key_changes_nothing():
    real = [f"C{n:05}" for n in range(400)]
    for odd in ("VIP-000000001", "Z00007", "C99999", "C0001é"):
        assert drawn([*real, odd], 400) == drawn(real, 400)


def test_a_key_is_not_a_real_one_with_other_padding():
    real = [f"{n:04}" for n in range(200)] + [str(n) for n in range(200, 300)]
    assert not set(map(int, drawn(real))) & set(map(int, real))
