"""The step `analyses`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Guarantee, InputError, Prepared, Step, Table, param, suggest
from pettk_kernels.unread import Unread
from pettk_plugins.analyses.design import Design
from pettk_plugins.analyses.formula import FUNCTIONS, Formula, parse, refusal
from pettk_plugins.analyses.glm import Fit, errors
from pettk_plugins.analyses.targets import Target, perturbed, private

_MOST_MISS = 1.0
"""An analysis is kept if no coefficient of the release misses its target by more standard errors."""
_SEPARATED = 0.05
"""The share of the rows whose response the terms may fix, as they do in a small group with no event."""


@dataclass(frozen=True, eq=False)
class _Targets:
    named: tuple[str, ...]
    targets: tuple[Target, ...]


@dataclass(frozen=True, kw_only=True)
class Analyses(Step):
    """Keeps the regressions that --analysis names in any synthesizer's rows.

    Each is fitted to the real rows with noise: random weights, or under DP noise that a share of ε pays for. The
    released responses are then moved between rows until the same regression on the release gives those coefficients.
    """

    name = "analyses"
    default = True
    order = 70
    keeps_dp = True
    requires = ("formulaic", "scipy")
    effort = (0.02, 0.01)

    share: float = param(0.35, "Under DP, the share of ε that the analyses get together.", above=0, at_most=0.55)

    def suits(self, table: Table) -> bool:
        return bool(table.analyses)

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes

    def check(self, table: Table, set_aside: Mapping[str, str], *, private: bool) -> None:
        for formula in map(parse, table.analyses):
            _check_columns(formula, table.with_target_column(), set_aside)
            if not private:
                _check_estimable(formula, table)

    def spends(self, train: Table, pet: PET, guarantee: Guarantee) -> Budget:
        return Budget(self.share * (guarantee.epsilon or 0), guarantee.delta or 1e-9)

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        if guarantee.kind != "dp":
            return Prepared(train, state=Unread.weighted(train, pet))
        from pettk_kernels.gaussian import rho_for

        real = train.take(train.at_most(1, rng)) if guarantee.unit == "person" else train
        # A replaced row moves a sum twice as far as an added one.
        rho = rho_for(budget.epsilon, budget.delta) / (4 if guarantee.neighbours == "replace" else 1)
        return Prepared(train, state=Unread(real, rho=rho / max(len(train.analyses), 1)))

    def settle(self, release: Table, prepared: Prepared, rng: Generator) -> Prepared:
        unread, targets, notes = prepared.state, [], []
        real, persons = unread.real, np.unique(unread.real.persons, return_inverse=True)[1]
        # One draw for all analyses, so that they agree with each other and cannot be averaged.
        noise = rng.normal(0, unread.variance**0.5, len(real))[persons]
        for formula in map(parse, real.analyses):
            try:
                if unread.rho is None:
                    targets.append(perturbed(formula, real, noise, unread.variance))
                else:
                    targets.append(private(formula, real, release.recoded(real.columns), unread.rho, rng))
            except InputError as error:
                notes.append(f"an analysis is not kept ({error})")
        return replace(prepared, state=_Targets(real.analyses, tuple(targets)), notes=tuple(notes))

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        from pettk_plugins.analyses.matching import matched

        return matched(release, prepared.state.targets, rng)

    def states(self, release: Table, prepared: Prepared) -> Mapping[str, Any]:
        kept = {
            target.design.formula.text: {"family": target.design.family, "standard_error_factor": factor}
            for target in prepared.state.targets
            if (factor := _factor(target, release))
        }
        note = [
            f"It was made to keep the {about['family'].replace('poisson', 'Poisson')} regression {text}. Fit it as "
            f"you would to real rows, then multiply its standard errors by {about['standard_error_factor']:g}."
            for text, about in kept.items()
        ]
        lost = [text for text in prepared.state.named if text not in kept]
        note += [f"It could NOT be made to keep {text}, so do not rely on that regression." for text in lost]
        stated: dict[str, Any] = {"analyses": list(kept), "analyses_not_kept": lost, "by_analysis": kept, "note": note}
        if kept:
            stated["standard_error_factor"] = max(about["standard_error_factor"] for about in kept.values())
        return stated


def _factor(target: Target, release: Table) -> float | None:
    """The most by which a standard error from the release is too small; None if it misses the target."""
    design, rows = target.design, target.design.rows(release)
    if len(rows.y) <= 2 * rows.x.shape[1] or np.ptp(rows.y) == 0:
        return None
    fit, units = Fit.of(design.family, rows), design.to_units()
    true, naive = errors(target.covariance, units), errors(fit.covariance(), units)
    miss = np.abs(units @ (fit.coefficients - target.coefficients))
    if not (miss <= _MOST_MISS * np.maximum(true, naive)).all() or not naive.all():
        return None
    # Coarse, since the real rows' errors are behind it.
    return max(round(20 * float((np.hypot(true, miss) / naive).max())) / 20, 1.0)


def _check_columns(formula: Formula, flat: Table, set_aside: Mapping[str, str]) -> None:
    for factor in formula.factors:
        if (name := factor.column) in set_aside:
            why = f"column {name!r} is set aside ({set_aside[name]}), so no release has it"
            raise refusal(formula.text, f"{why}; leave it out of the formula, or keep it in the table")
        if name not in flat.names:
            raise refusal(formula.text, f"there is no column {name!r}; {suggest(name, flat.names)}")
        if name == flat.weight:
            raise refusal(formula.text, f"{name!r} is the weight, which every analysis uses as such; leave it out")
        as_number = factor.function in FUNCTIONS or factor.power > 1 or factor is formula.offset
        if as_number and not flat.columns[flat.index(name)].numeric:
            raise refusal(formula.text, f"{name!r} holds categories, not numbers; name it by itself")


def _check_estimable(formula: Formula, table: Table) -> None:
    design = Design.of(formula, table)
    fit = Fit.of(design.family, rows := design.rows(table), prior=0)
    fixed = np.abs(rows.y - fit.mean) <= 1e-6 * rows.y.std()
    if fixed.all() or (not fit.converged and fixed.mean() > _SEPARATED):
        raise refusal(
            formula.text,
            f"its terms separate {formula.response.column!r} perfectly, so it has no finite estimate or interval; "
            "leave out the term that fixes the response, or merge its categories",
        )
