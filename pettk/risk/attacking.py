"""The attacks in one round: each gets what it needs, and nothing that tells members from held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from pettk.base import (
    Attack,
    Bools,
    Contents,
    Evidence,
    Floats,
    Incompatible,
    Ints,
    Predictor,
    References,
    Scores,
    Table,
    objective,
)
from pettk.base.contents import UNREADABLE
from pettk.components.attempts import Outcome, attempt
from pettk.components.specs import flagged


@dataclass(frozen=True, eq=False)
class Ordering:
    """One order of the rows and of a release for several attacks, so that they can share what they work out."""

    rows: Ints
    released: Ints
    shared: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, release: Table, rng: Generator) -> "Ordering":
        return cls(rng.permutation(len(table)), rng.permutation(len(release)))


def attack_round(
    attacks: Iterable[Attack], table: Table, members: Bools, rng: Callable[[Attack], Generator], **parts: Any
) -> dict[Attack, Outcome]:
    """Each attack's scores, or why it has none. `parts` is all that the round offers, as `score_round` takes it."""
    for step in flagged("steps", "default", table.task) if parts.get("release") is not None else ():
        table, parts["release"] = step.unfold(table), step.unfold(parts["release"])
    return {attack: attempt(partial(score_round, **parts), attack, table, members, rng(attack)) for attack in attacks}


def score_round(
    attack: Attack,
    table: Table,
    members: Bools,
    rng: Generator,
    *,
    predictions: Floats | None = None,
    queries: Predictor | None = None,
    contents: Any = None,
    release: Table | None = None,
    references: References | None = None,
    refits: Callable[[Table, Generator], Predictor] | None = None,
    ordering: Ordering | None = None,
) -> Scores:
    """The attack's scores for every row of `table`, NaN for those that were set aside as its auxiliary rows.

    The rows and the release are shuffled, since the order of either may follow membership. Each attack gets its own
    copy of both. `contents` is the model as it would be stored, or None if that is not to be had.
    """
    if "contents" in attack.needs and contents is None:
        raise Incompatible(UNREADABLE)
    scored = ordering.rows if ordering else rng.permutation(len(table))
    auxiliary = None
    if "auxiliary" in attack.needs:
        aside = _half_of_held_out(table, members, rng)
        auxiliary, scored = shown(table, aside), scored[~np.isin(scored, aside)]
    training_loss = None
    if predictions is not None:
        training_loss = float(objective(table).losses(table.truth[members], predictions[members]).mean())
    if release is not None:
        if not len(release):
            raise Incompatible("the release has no rows")
        release = release.take(ordering.released if ordering else rng.permutation(len(release))).recoded(table.columns)
    if "references" not in attack.needs or attack.calibrates:
        references = None
    elif references is not None:
        references = References(references.probabilities.take(scored, axis=1), references.members.take(scored, axis=1))
    evidence = Evidence(
        rows=shown(table, scored),
        predictions=None if predictions is None else predictions[scored],
        training_loss=training_loss,
        queries=queries if "queries" in attack.needs else None,
        contents=Contents.of(contents) if "contents" in attack.needs else None,
        release=release,
        references=references,
        refits=refits if "refits" in attack.needs else None,
        auxiliary=auxiliary,
        shared=ordering.shared if ordering and auxiliary is None else {},
    )
    scores = restored(attack, attack.score(evidence, rng), scored, len(table))
    if np.isnan(scores.values[members]).all() or np.isnan(scores.values[~members]).all():
        raise Incompatible("it scored no member, or no held-out row")
    return scores


def shown(table: Table, rows: Ints) -> Table:
    """These rows, with people numbered by where they first appear, since their own numbers may follow membership."""
    taken = table.take(rows)
    if taken.people is None:
        return taken
    _, first, person = np.unique(taken.people, return_index=True, return_inverse=True)
    return replace(taken, people=np.argsort(np.argsort(first))[person])


def restored(attack: Attack, scores: Scores, scored: Ints, rows: int) -> Scores:
    """Scores for the rows numbered `scored`, put back in the table's order."""

    def placed(part: Floats, axes: int = 1) -> Floats:
        if np.ndim(part) != axes or len(part) != len(scored):
            raise ValueError(f"{attack.name} gave scores of shape {np.shape(part)} for {len(scored)} rows")
        whole = np.full((rows, *np.shape(part)[1:]), np.nan, dtype=np.float64 if axes == 1 else np.float32)
        whole[scored] = part
        return whole

    decisions, gaps = (None if part is None else placed(part) for part in (scores.decisions, scores.gaps))
    return Scores(placed(scores.values), decisions, gaps, None if scores.signals is None else placed(scores.signals, 2))


def _half_of_held_out(table: Table, members: Bools, rng: Generator) -> Ints:
    """The rows of half of the people in each class, so that the rest keep the members' class balance."""
    rows = np.flatnonzero(~members)
    held_out = rng.permutation(rows[np.unique(table.persons[rows], return_index=True)[1]])
    if len(held_out) < 8:
        what = "rows" if table.people is None else "people"
        raise Incompatible(f"it needs auxiliary rows, and {len(held_out)} held-out {what} are too few to spare any")
    by_class = held_out[np.argsort(table.labels[held_out], kind="stable")]
    return rng.permutation(rows[np.isin(table.persons[rows], table.persons[by_class[rng.integers(2) :: 2]])])
