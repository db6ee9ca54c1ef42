"""The metric `analysis`."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Estimate, Floats, Incompatible, InputError, Judgement, RecipientMetric, Samples, Table
from pettk_plugins.analyses.design import Design
from pettk_plugins.analyses.formula import parse
from pettk_plugins.analyses.glm import Fit, errors

_Z = 1.96


@dataclass(frozen=True, kw_only=True)
class Analysis(RecipientMetric):
    """How far the named regressions' 95% intervals on the release overlap those on the real rows.

    It is the mean over the coefficients, from 0 to 1 (Karr et al. 2006), and it ranks the tables where --analysis is
    given. The real rows are those that the release was made from, since the recipient wants their conclusions.
    """

    name = "analysis"
    title = "agreement with the real analyses"
    finding = "The named analyses' intervals overlap the real ones by {:.0%}, where the real rows reach {:.0%}"
    default = True
    headline = True
    precedence = 1
    limits = (0.0, 1.0)
    chance = 0.0
    weak = 0.6
    requires = ("formulaic",)
    effort = (0.01, 0.005)

    def suits(self, table: Table) -> bool:
        return bool(table.analyses)

    def judge(self, samples: Samples, rng: Generator) -> Judgement:
        real = samples.train
        if not real.analyses:
            raise Incompatible("no analysis is named; give --analysis")
        overlaps, remarks, coefficients = [], [], {}
        for formula in map(parse, real.analyses):
            try:
                design = Design.of(formula, real)
            except InputError as error:
                raise Incompatible(f"on a round's rows, {error}") from None
            before, after = _intervals(design, real), _intervals(design, samples.release.with_roles_of(real))
            low, high = np.maximum(before[1], after[1]), np.minimum(before[2], after[2])
            with np.errstate(all="ignore"):
                shares = (1 / (before[2] - before[1]) + 1 / (after[2] - after[1])) / 2
            slopes = np.array([bool(regressor) for regressor in design.regressors])
            overlaps.append(np.nan_to_num(np.maximum(high - low, 0) * shares, posinf=0)[slopes].mean())
            pairs = {
                label: (Estimate(*own), Estimate(*made) if np.isfinite(made).all() else None)
                for label, own, made in zip(design.labels(real), before.T.tolist(), after.T.tolist(), strict=True)
                if np.isfinite(own).all()
            }
            coefficients[f"{formula.text} ({design.family})"] = pairs
            remarks += [
                f"the effect of {label} on {formula.response.column!r} {change}"
                for label, pair in pairs.items()
                if label != "intercept" and (change := _change(*pair))
            ]
        return Judgement(np.full(len(samples.weights), np.mean(overlaps)), tuple(dict.fromkeys(remarks)), coefficients)


def _intervals(design: Design, table: Table) -> Floats:
    """The estimates, their lower ends and their upper ends; NaN for one that these rows cannot give."""
    rows, units = design.rows(table), design.to_units()
    if len(rows.y) <= rows.x.shape[1] or np.ptp(rows.y) == 0:
        return np.full((3, len(units)), np.nan)
    fit = Fit.of(design.family, rows)
    estimates, reach = units @ fit.coefficients, _Z * errors(fit.covariance(), units)
    constant = (np.ptp(rows.x, axis=0) == 0) & [bool(regressor) for regressor in design.regressors]
    return np.where(constant, np.nan, [estimates, estimates - reach, estimates + reach])


def _change(real: Estimate, made: Estimate | None) -> str | None:
    if made is None:
        return "cannot be estimated"
    before, after = ((one.low > 0) - (one.high < 0) for one in (real, made))
    if before == after:
        return None
    return "becomes significant" if not before else "changes sign" if after else "loses significance"
