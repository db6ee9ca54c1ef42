import numpy as np
import pytest
from scipy.special import wrightomega

from pettk_plugins.private_synthesis.sweeping import Step, View, sweep


@pytest.mark.parametrize("slack", [1e-6, 0.3, 1e4])
def test_a_measurement_is_met_as_wrights_omega_says(slack):
    rng = np.random.default_rng(0)
    counts, old = np.append(np.exp(rng.uniform(-60, 12, 999)), 0), rng.normal(size=1000)
    targets = slack * rng.normal(size=1000) * 10 ** rng.uniform(-1, 3, 1000)
    wanted = targets / slack - wrightomega(targets / slack - old + np.log((counts + 1e-200) / slack))
    table, potentials, fitted, view = counts.copy(), old.copy(), np.empty(1000), View(0, [1000], [True])
    sweep([Step(view, view, slice(0, 1000), slack)], 1, targets, table, potentials, fitted)
    np.testing.assert_allclose(potentials, wanted.clip(-25, 25), atol=1e-10)
    np.testing.assert_allclose(table, counts * np.exp(potentials - old))
    np.testing.assert_allclose(fitted, table, atol=1e-100)


def test_a_separators_change_is_passed_to_the_same_variables_of_another_table():
    rng = np.random.default_rng(0)
    source, goal, before = rng.random((2, 3, 4, 1)), rng.random((5, 2, 4)), rng.random((2, 4))
    tables, fitted = np.append(source, goal), before.flatten()
    step = Step(
        View(0, source.shape, [True, False, True, False]), View(24, goal.shape, [False, True, True]), slice(0, 8)
    )
    sweep([step], 1, np.empty(0), tables, np.empty(0), fitted)
    counts = source.sum(axis=(1, 3))
    np.testing.assert_allclose(tables, np.append(source, goal * counts / before))
    np.testing.assert_allclose(fitted, counts.ravel())
