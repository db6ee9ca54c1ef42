"""The objective of a tilted softmax regression, and a solver that certifies how near it came."""

from dataclasses import dataclass

import numpy as np

from pettk.api import Floats, Ints, PettkError


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Objective:
    """The sum of cross-entropies + penalty / 2 x |W|² + <tilt, W>, where the logits are rows @ W @ contrasts."""

    rows: Floats
    labels: Ints
    contrasts: Floats
    penalty: float
    tilt: Floats

    def logits(self, flat: Floats) -> Floats:
        return self.rows @ flat.reshape(self.tilt.shape) @ self.contrasts

    def __call__(self, flat: Floats) -> tuple[float, Floats]:
        """The value, up to a constant, and the gradient."""
        logits, own = self.logits(flat), (np.arange(len(self.labels)), self.labels)
        logits -= logits.max(axis=1, keepdims=True)
        errors = np.exp(logits)
        totals = errors.sum(axis=1)
        errors /= totals[:, None]
        errors[own] -= 1
        pull = self.penalty * flat + self.tilt.ravel()
        value = (np.log(totals) - logits[own]).sum() + pull @ pull / (2 * self.penalty)
        return float(value), self._back(errors) + pull

    def newton_step(self, flat: Floats, gradient: Floats) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        probabilities = softmax(self.logits(flat))

        def curvature(direction: Floats) -> Floats:
            moved = probabilities * self.logits(direction)
            return self._back(moved - probabilities * moved.sum(axis=1, keepdims=True)) + self.penalty * direction

        hessian = LinearOperator((flat.size, flat.size), matvec=curvature, dtype=np.float64)
        return -cg(hessian, gradient, rtol=0.1)[0]

    def _back(self, by_logit: Floats) -> Floats:
        return (self.rows.T @ (by_logit @ self.contrasts.T)).ravel()


def minimum(objective: Objective, tolerance: float) -> Floats:
    """Weights at which the gradient is no longer than `tolerance`: Newton's method, with a line search."""
    flat = np.zeros(objective.tilt.size)
    value, gradient = objective(flat)
    for _ in range(500):
        if np.linalg.norm(gradient) <= tolerance:
            return flat.reshape(objective.tilt.shape)
        step = objective.newton_step(flat, gradient)
        for _ in range(60):
            new_value, new_gradient = objective(flat + step)
            # Near the minimum, rounding hides a fall in the value; a slope that still falls shows it, by convexity.
            if new_value <= value + 1e-4 * (gradient @ step) or new_gradient @ step <= 0:
                break
            step /= 2
        flat, value, gradient = flat + step, new_value, new_gradient
    raise PettkError("dp:logistic did not converge, and its guarantee needs it to; give a smaller c")
