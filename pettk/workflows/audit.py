"""The attacks on a release, run on a table that another tool made."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pettk.base import Attack, AttackMetric, Guarantee, InputError, RecipientMetric
from pettk.base.options import taking
from pettk.base.seeds import generator
from pettk.components.attempts import attempt
from pettk.components.estimator import NO_MODEL
from pettk.components.registry import registry
from pettk.components.specs import resolve
from pettk.data.audit import AuditTables, load_audit
from pettk.data.options import TableOptions
from pettk.protocol.checks import combinations
from pettk.protocol.choices import suited
from pettk.protocol.plan import with_sources
from pettk.protocol.rounds import duplicates
from pettk.protocol.settings import AuditSettings
from pettk.report.audit import Audit
from pettk.report.results import Results
from pettk.results.records import Cell
from pettk.results.statement import stated_guarantee
from pettk.risk.assess import copies_in
from pettk.risk.attacking import attack_round
from pettk.risk.copies import Copies
from pettk.run.auditing import AuditRun, overlap


@taking(AuditSettings, beside=TableOptions)
def audit(train: Any, holdout: Any, release: Any, *, settings: AuditSettings, **table_options: Any) -> Audit:
    """Attack `release`, which was made from the rows of `train`, with the rows of `holdout` as the control.

    Each is a DataFrame or a path. The held-out rows must be a random part of the same table, which the release's
    maker never saw. `attacks` takes specs; the default is every attack on a release. `most_exposed` asks for that
    many row numbers. If pettk wrote the release, the ε in its side file is checked too. The other keywords are the
    table options.
    """
    asked = _attacks(settings.attacks)
    tables = load_audit(train, holdout, release, TableOptions.of(table_options))
    table, members = tables.table, tables.members
    chosen = with_sources([attack for attack in asked if settings.attacks is not None or attack.suits(table)], table)
    metrics = [m for m in suited("metrics", "default", table) if isinstance(m, AttackMetric | RecipientMetric)]
    run = AuditRun(tables, settings, metrics)
    readers = [attack for attack in chosen if "release" in attack.needs]
    scores = attack_round(
        readers, table, members, lambda attack: generator(settings.seed, "audit", attack.spec), release=tables.release
    )
    named = Cell(pet="the release", pet_params={}, model=NO_MODEL, model_params={}, status="ok", publishes=True)
    claim, warnings = _claim(release)
    cell = run.cell(
        replace(named, guarantee=claim, links_rows=tables.release.has_histories), chosen, scores, release=tables.release
    )
    real = replace(named, pet="none", baseline=True, publishes=False)
    real = run.cell(real, (), {}, release=table.take(members))
    copies = copies_in(([outcome.value] for outcome in scores.values() if outcome.ok), table, run.context.rounds)
    matched = tuple(tables.row_numbers[copies.matched[0] & members].tolist()) if copies else ()
    if spoiled := overlap(tables) or _spoiled(tables, copies):
        warnings.append(spoiled)
        risk, exposure = cell.risk and replace(cell.risk, high=1.0), cell.table_exposure
        cell = replace(
            cell, risk=risk, table_risk=risk, table_exposure=exposure and replace(exposure, matches_expected=None)
        )
    shared = _shared_combinations(tables)
    # With no leak, the training rows' part of these matches is binomial.
    by_chance = sum(shared.values()) * members.mean()
    if shared["train"] > by_chance + 2.5 * np.sqrt(by_chance * (1 - members.mean())):
        warnings.append(
            f"{shared['train']:,} released rows have the quasi-identifiers of exactly one training row, against "
            f"{shared['holdout']:,} for the held-out rows; whoever knows those values can find that person's row"
        )
    # Two unusual rows are too few for the verdict, but are worth naming.
    copied = spoiled or (copies and (copies.copying or copies.verbatim > 1))
    return Audit(
        results=Results(**vars(run.record(cell, warnings, release, real))),
        rows=run.rows | {"release": len(tables.release)},
        fair_control=not spoiled,
        copied_rows=matched if copied else (),
        matched_rows=matched,
        matched_by_chance=copies.by_chance if copies else None,
        shared_combinations=shared,
    )


def _claim(release: Any) -> tuple[Guarantee, list[str]]:
    """The DP guarantee in the release's side file, or a warning of why that is not checked."""
    try:
        stated = stated_guarantee(Path(release).expanduser()) if isinstance(release, str | Path) else None
    except InputError as error:
        return Guarantee(), [f"{error}, so no ε was checked"]
    return stated if stated and stated.kind == "dp" else Guarantee(), []


def _shared_combinations(tables: AuditTables) -> dict[str, int]:
    real, released = combinations(tables.table, tables.release, tables.table.identifying)
    alone = tables.table.holders(real, int(max(real.max(), released.max())) + 1)[real] == 1
    sides = {"train": tables.members, "holdout": ~tables.members}
    return {side: int(np.isin(released, real[alone & rows]).sum()) for side, rows in sides.items()}


def _attacks(given: Any) -> list[Attack]:
    def on_release(attack: Attack) -> bool:
        return attack.needs - {"auxiliary", "references"} in ({"release"}, {"signals"})

    if given is None:
        built = (attempt(kind) for kind in registry().components("attacks"))
        return [outcome.value for outcome in built if outcome.ok and on_release(outcome.value)]
    chosen: list[Attack] = resolve("attacks", given)
    if others := [attack.name for attack in chosen if not on_release(attack)]:
        raise InputError(
            f"{others[0]} attacks a model, and this audit has a table; use --predictions or `pettk evaluate`"
        )
    return chosen


def _spoiled(tables: AuditTables, copies: Copies | None) -> str | None:
    """A sign that the held-out rows went into the release too, which makes any leak look small."""
    control = ~tables.members
    slack = 0.1 + 1 / np.sqrt(control.sum())
    # A release should match a held-out row no more often than as many real rows would, in what it shows.
    blurred = np.isin(tables.table.names, list(tables.release.generalized))
    alike = duplicates(replace(tables.table, values=np.where(blurred, 0, tables.table.values)))
    expected = (np.bincount(alike)[alike] > 1)[control].mean() * max(len(tables.release) / len(control), 1)
    if copies and not copies.significant and (matched := copies.matched[0, control].mean()) > expected + slack:
        return f"the release matches {matched:.0%} of the held-out rows; give rows that it was not made from"
    return None
