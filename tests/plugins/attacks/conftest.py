import numpy as np
import pytest

from pettk.api import Guesses
from pettk.components.specs import resolve_one
from pettk.risk.attacking import score_round


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def score(rng):
    """score("loss", table, members, predictions=...) gives the attack only the parts that it needs."""

    def run(spec, table, members, **parts):
        attack = resolve_one("attacks", spec)
        return score_round(attack, table, members, rng, **{k: v for k, v in parts.items() if k in attack.needs})

    return run


@pytest.fixture
def auc(score):
    def run(spec, table, members, **parts):
        values = score(spec, table, members, **parts).values
        guesses = Guesses(members, values, values).take(np.flatnonzero(~np.isnan(values)))
        return guesses.auc(np.ones((1, len(guesses.members))))[0]

    return run
