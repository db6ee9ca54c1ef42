"""The attacks on a release, run on a table that another tool made."""

from dataclasses import replace
from typing import Any

import numpy as np

from pettk.base import Attack, AttackMetric, Guarantee, InputError, Scores
from pettk.base.options import taking
from pettk.base.seeds import generator
from pettk.components.attempts import attempt
from pettk.components.registry import registry
from pettk.components.specs import flagged, resolve
from pettk.data.audit import AuditTables, load_audit
from pettk.data.options import TableOptions
from pettk.protocol.plan import with_sources
from pettk.protocol.rounds import duplicates
from pettk.protocol.settings import AuditSettings
from pettk.results.audit import Audit
from pettk.risk.assess import assess, attack_names, copies_in
from pettk.risk.calibration import complete
from pettk.risk.copies import Copies
from pettk.risk.evidence import score_round
from pettk.risk.people import one_round

_FEWEST = 10
_FEW = 100


@taking(AuditSettings, beside=TableOptions)
def audit(train: Any, holdout: Any, release: Any, *, settings: AuditSettings, **table_options: Any) -> Audit:
    """Attack `release`, which was made from the rows of `train`, with the rows of `holdout` as the control.

    Each is a DataFrame or a path. The held-out rows must be a random part of the same table, which the release's
    maker never saw. `attacks` takes specs; the default is every attack on a release. `most_exposed` asks for that
    many row numbers. The other keywords are the table options.
    """
    chosen = with_sources(_attacks(settings.attacks), "none")
    tables = load_audit(train, holdout, release, TableOptions.of(table_options))
    table, members, seed = tables.table, tables.members, settings.seed
    rows = {"train": int(members.sum()), "holdout": int((~members).sum()), "release": len(tables.release)}
    for side in ("train", "holdout"):
        if rows[side] < _FEWEST:
            raise InputError(f"--{side} has {rows[side]} rows, too few to measure anything; give {_FEWEST} or more")
    rounds = one_round(table, members, seed)

    def score(attack: Attack) -> list[Scores]:
        return [score_round(attack, table, members, generator(seed, "audit", attack.spec), release=tables.release)]

    read = {attack: attempt(score, attack) for attack in chosen if "release" in attack.needs}
    outcomes = complete(table, rounds, chosen, read, with_model=False)
    scores = {attack: outcome.value for attack, outcome in outcomes.items() if outcome.ok}
    names = attack_names(chosen)
    missed = {name: outcomes[attack] for attack, name in names.items() if attack not in scores}
    metrics = [metric for metric in flagged("metrics", "default") if isinstance(metric, AttackMetric)]
    found = assess(
        table,
        rounds,
        scores,
        metrics=metrics,
        guarantee=Guarantee(),
        publishes=True,
        share="table",
        dp_cells=0,
        most_exposed=settings.most_exposed,
        names=names,
    )
    exposure = found.table_exposure
    if exposure:
        exposure = replace(exposure, most_exposed=tuple(int(tables.row_numbers[row]) for row in exposure.most_exposed))
    copies = copies_in(scores.values(), table, rounds)
    matched = tuple(tables.row_numbers[copies.matched[0] & members].tolist()) if copies else ()
    warnings = list(tables.warnings)
    if rows["holdout"] < _FEW:
        warnings.append(f"{rows['holdout']} held-out rows are a weak control, so copies may pass; give {_FEW} or more")
    if spoiled := _spoiled(tables, copies):
        warnings.append(spoiled)
        exposure = exposure and replace(exposure, matches_expected=None)
    # A few copies cannot be significant, but are still worth naming where held-out rows hardly ever match.
    few = copies and not copies.expected and copies.members > 2 * copies.by_chance + 1
    copied = spoiled or few or (copies and copies.copying)
    return Audit(
        rows=rows,
        attacks=found.attacks,
        risk=replace(found.risk, high=1.0) if found.risk and spoiled else found.risk,
        fair_control=not spoiled,
        copied_rows=matched if copied else (),
        matched_rows=matched,
        matched_by_chance=copies.by_chance if copies else None,
        exposure=exposure,
        roc=found.roc,
        skipped={name: str(outcome.reason) for name, outcome in missed.items()} | found.skipped,
        errors={name: str(why.reason) for name, why in missed.items() if why.status == "failed"} | found.errors,
        warnings=tuple(warnings),
        seed=seed,
    )


def _attacks(given: Any) -> list[Attack]:
    def on_release(attack: Attack) -> bool:
        return attack.needs - {"auxiliary", "references"} in ({"release"}, {"signals"})

    if given is None:
        built = (attempt(kind) for kind in registry().components("attacks"))
        return [outcome.value for outcome in built if outcome.ok and on_release(outcome.value)]
    chosen: list[Attack] = resolve("attacks", given)
    if others := [attack.name for attack in chosen if not on_release(attack)]:
        raise InputError(f"{others[0]} attacks a model, and an audit has only a table; use `pettk evaluate` for it")
    return chosen


def _spoiled(tables: AuditTables, copies: Copies | None) -> str | None:
    """A sign that the held-out rows went into the release too, which makes any leak look small."""
    members, control = tables.members, ~tables.members
    people, equal = tables.table.persons, duplicates(tables.table)
    if both := len(np.intersect1d(people[members], people[control])):
        return f"{both} people have both training and held-out rows; hold out whole people"
    inside = np.bincount(equal, members)[equal]
    slack = 0.1 + 1 / np.sqrt(control.sum())
    # After a random split, a held-out row is in the training rows about as often as one of those is among the rest.
    if (shared := (inside[control] > 0).mean()) > (inside[members] > 1).mean() + slack:
        return f"{shared:.0%} of the held-out rows are also training rows; give rows that the release was not made from"
    # Likewise, a release should match a held-out row no more often than as many real rows would, in what it shows.
    blurred = np.isin(tables.table.names, list(tables.release.generalized))
    alike = duplicates(replace(tables.table, values=np.where(blurred, 0, tables.table.values)))
    expected = (np.bincount(alike)[alike] > 1)[control].mean() * max(len(tables.release) / len(control), 1)
    if copies and not copies.significant and (matched := copies.matched[0, control].mean()) > expected + slack:
        return f"the release matches {matched:.0%} of the held-out rows; give rows that it was not made from"
    return None
