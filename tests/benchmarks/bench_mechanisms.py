"""The five input mechanisms against diffprivlib's, on the same values at the same ε a value."""

import numpy as np
from harness import Comparison, seconds

from pettk.api import Bounds, Budget
from pettk.components.specs import resolve_one
from pettk_plugins.private_models import library

ROWS, COLUMNS = 1000, 100
PEERS = {
    "laplace": ("Laplace", {}),
    "gaussian": ("Gaussian", {"delta": 1e-5}),
    "analytic-gaussian": ("GaussianAnalytic", {"delta": 1e-5}),
    "snapping": ("Snapping", {"lower": 0, "upper": 1}),
    "staircase": ("Staircase", {}),
}


def compare():
    for name in PEERS:
        yield _comparison(name)


def _comparison(name):
    rng = np.random.default_rng(0)
    values, domain = rng.random((ROWS, COLUMNS)), Bounds(np.zeros(COLUMNS), np.ones(COLUMNS))
    ours, (peer, options) = resolve_one("mechanisms", name), PEERS[name]
    # The Gaussians' sensitivity grows with the root of the number of columns, and the others' with the number.
    budget = Budget(np.sqrt(COLUMNS) if "delta" in options else COLUMNS, 1e-5)
    # A seeded generator is diffprivlib's fastest; unseeded, it asks the operating system for every number.
    theirs = getattr(library.mechanisms(), peer)(epsilon=1, sensitivity=1, random_state=0, **options)
    cells = values.ravel().tolist()
    return Comparison(
        job=f"{name} noise on {ROWS} x {COLUMNS} values",
        against="diffprivlib",
        ours=seconds(lambda: ours.randomize(values, domain, budget, rng), repeats=20),
        theirs=seconds(lambda: [theirs.randomise(cell) for cell in cells], repeats=3),
        target=50,
    )
