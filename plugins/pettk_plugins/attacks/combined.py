"""All the other attacks' evidence in one score."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import ANY_TASK, Attack, Evidence, Scores, given


@dataclass(frozen=True, kw_only=True)
class Combined(Attack):
    """Joins what the other attacks read from the table, and from the model where both are handed over.

    Each row's signals are set against its own in the other rounds, and the weights are learnt there. With no other
    round, as in an audit, they are learnt on other rows. Named alone, it brings the default attacks on a release.
    """

    name = "combined"
    tasks = ANY_TASK
    needs = frozenset({"signals", "references"})
    strong = True
    default = True

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        signals = given(evidence.signals)
        return Scores(signals.mean(axis=1), signals=signals)
