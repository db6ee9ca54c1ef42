"""Logistic regression by objective perturbation.

With rows x of length at most 1, the weights W minimise

    sum of cross-entropies + penalty / 2 x |W|² + <tilt, W>.

Each W comes from exactly one tilt, so its density is the tilt's times the determinant of the objective's Hessian
(Chaudhuri, Monteleoni and Sarwate 2011, theorem 9). For k classes, replacing one row

- moves that tilt by at most 2√2, since a row's gradient is (probabilities - one-hot label) times x;
- changes the determinant by a factor of at most exp((1 - 1 / k) / penalty), since a row's Hessian is positive
  semidefinite with a trace of at most 1 - 1 / k, and the rest of the Hessian is at least `penalty`.

Adding or removing a row does no more.

The proof needs the exact minimum. The solver comes within a known distance of it, and a little noise on the result
hides that gap (Iyengar et al. 2019). Both noises are floats. The weights leave on a grid as coarse as that second
noise, which drops their last bits, but the proof is still one for real numbers.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Encoder, Floats, Graph, Predictor, Table, param
from pettk_kernels.grid import rounded
from pettk_plugins.private_models import library
from pettk_plugins.private_models.learner import PrivateLearner
from pettk_plugins.private_models.softmax import Objective, minimum, softmax

_SENSITIVITY = 2 * math.sqrt(2)
_SOLVER_SHARE = 0.01
# With no `c`, the penalty lets the noise move a logit by about this much where the rows do not resist it.
_LOGIT_NOISE = 2.0
_LEAST_PENALTY = 0.01


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The penalty, the solver's tolerance, and the ε of each of the two noises. None depends on the rows."""

    penalty: float
    tolerance: float
    tilt_epsilon: float
    solver_epsilon: float


@dataclass(frozen=True, kw_only=True)
class PrivateLogistic(PrivateLearner):
    """Logistic regression with a random term in its objective (Chaudhuri, Monteleoni and Sarwate 2011).

    Each row is scaled to a length of 1, intercept included. All classes are fitted at once, by softmax, so that ε is
    not split among them. This is DPM3 of Selvarathnam et al. 2023.
    """

    name = "dp:logistic"
    title = "private logistic regression"
    effort = (0.006, 0.016)
    tag = "logistic"
    default_model = "logistic"
    panel = ({"epsilon": 1.0}, {"epsilon": 10.0})

    c: float | None = param(
        None,
        "Inverse strength of the L2 penalty, lowered where ε is too small for it. By default it follows the noise.",
        at_least=1e-9,
        at_most=1e4,
    )

    def learn(self, table: Table, rng: Generator) -> Predictor:
        from scipy.linalg import helmert

        encoder, classes = Encoder.from_domain(table.features.columns), len(table.classes)
        if classes == 1:
            return LinearPredictor(encoder, np.zeros((encoder.width + 1, 1)))
        # Softmax ignores a shift of all logits, so the weights and their noise need only span the contrasts.
        contrasts, shape = helmert(classes), (encoder.width + 1, classes - 1)
        plan = self.calibrate(math.prod(shape), classes, self.most_rows(table))
        tilt = _noise(shape, _SENSITIVITY, plan.tilt_epsilon, rng)
        objective = Objective(unit_rows(encoder, table), table.labels, contrasts, plan.penalty, tilt)
        weights = minimum(objective, plan.tolerance)
        gap = 2 * plan.tolerance / plan.penalty
        weights += _noise(shape, gap, plan.solver_epsilon, rng)
        return LinearPredictor(encoder, rounded(weights @ contrasts, gap / plan.solver_epsilon))

    def calibrate(self, size: int, classes: int, rows: int = 1) -> Calibration:
        """Divide each of a person's `rows`' part of ε, for `size` weights. The determinant takes at most half."""
        epsilon, trace = self.epsilon / rows * (1 - _SOLVER_SHARE), 1 - 1 / classes
        spread = _SENSITIVITY * math.sqrt(size + 1) / epsilon
        wanted = max(spread / _LOGIT_NOISE, _LEAST_PENALTY) if self.c is None else 1 / self.c
        penalty = max(wanted, 2 * trace / epsilon)
        return Calibration(
            penalty=penalty,
            # At a tiny ε the tilt is so long that floating point cannot resolve a smaller gradient.
            tolerance=max(1e-4, 1e-12 * size / epsilon),
            tilt_epsilon=epsilon - trace / penalty,
            solver_epsilon=self.epsilon / rows * _SOLVER_SHARE,
        )


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    encoder: Encoder
    weights: Floats
    """Encoded columns and the intercept x classes."""

    def __call__(self, rows: Table) -> Floats:
        return softmax(unit_rows(self.encoder, rows) @ self.weights)

    def onnx(self, graph: Graph) -> str:
        encoded = self.encoder.onnx(graph)
        lengths = graph.op("Sqrt", graph.op("Add", graph.op("ReduceSumSquare", encoded, [1]), 1.0))
        logits = graph.op("Div", graph.affine(encoded, self.weights[:-1], self.weights[-1]), lengths)
        return graph.op("Softmax", logits, axis=1)


def unit_rows(encoder: Encoder, table: Table) -> Floats:
    """The encoded rows with a 1 for the intercept, each over its own length, which moves no decision boundary."""
    rows = np.ones((len(table), encoder.width + 1))
    rows[:, :-1] = encoder.transform(table)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


def _noise(shape: tuple[int, int], sensitivity: float, epsilon: float, rng: Generator) -> Floats:
    """Noise with a density proportional to exp(-ε x length / sensitivity)."""
    size = math.prod(shape)
    # Vector's own allowance for the determinant suits two classes only, so it is told that the loss has no curvature.
    mechanism = library.mechanisms().Vector(
        epsilon=epsilon,
        function_sensitivity=0,
        data_sensitivity=sensitivity / 2,
        dimension=size,
        random_state=library.random_state(rng),
    )
    # The gradient of a perturbed zero is the noise itself.
    _, noise = mechanism.randomise(lambda weights: (0.0, np.zeros(size)))(np.zeros(size))
    return noise.reshape(shape)
