"""A hidden value, recovered from a model's loss."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import PREDICTION, Attack, Evidence, Floats, Incompatible, Ints, Scores, Table, given, objective, param

_CELLS = 1 << 22
"""The most cells to put to the model at once."""


@dataclass(frozen=True, kw_only=True)
class Attribute(Attack):
    """Guesses a hidden value from the model's loss (Yeom et al. 2018).

    It tries each value and keeps the one whose loss is nearest the training loss, or the commonest of those that tie.
    In a regression it keeps the likeliest value, taking the errors for Gaussian with the training loss as variance.
    It attacks the sensitive column, or else random features, whose results are averaged.
    """

    name = "attribute"
    tasks = PREDICTION
    needs = frozenset({"predictions", "queries"})
    goal = "attribute"

    attributes: int = param(20, "with no sensitive column: how many features to attack", at_least=1)
    bins: int = param(10, "a numeric column of more values is cut into this many quantile bins", at_least=2)
    sample: int = param(2000, "the most rows to attack in a round", at_least=100)

    def score(self, evidence: Evidence, rng: Generator) -> Scores:
        table, training_loss = evidence.rows, given(evidence.training_loss)
        sampled = rng.permutation(len(table))[: self.sample]
        rows = table.take(sampled)

        def right(losses: Floats, truth: Ints, counts: Ints) -> Floats:
            """From candidates x rows of losses."""
            misses = np.abs(losses - training_loss)
            if table.task == "regression":
                misses = losses / max(2 * training_loss, 1e-12 * table.truth.var(), 1e-300) - np.log(counts)[:, None]
            tied = misses <= misses.min(axis=0) + 1e-9
            return ((tied * (counts[:, None] + 1)).argmax(axis=0) == truth).astype(np.float64)

        results = []
        if table.sensitive and table.sensitive not in table.names:
            counts = np.bincount(table.labels, minlength=len(table.classes))
            losses = -np.log(np.maximum(given(evidence.predictions)[sampled].T, 1e-12))
            results.append(right(losses, rows.labels, counts))
        else:
            for name in [table.sensitive] if table.sensitive else rng.permutation(table.features.names).tolist():
                j = table.index(name)
                candidates, truth = self._candidates(table, j)
                if len(candidates) > 1:
                    results.append(right(_ask(evidence, rows, j, candidates), truth[sampled], np.bincount(truth)))
                if len(results) == self.attributes:
                    break
        if not results:
            what = f"column {table.sensitive!r} has" if table.sensitive else "every feature has"
            raise Incompatible(f"{what} one value only, so there is nothing to guess")
        shares = np.full(len(table), np.nan)
        shares[sampled] = np.mean(results, axis=0)
        return Scores(shares, shares)

    def _candidates(self, table: Table, j: int) -> tuple[Floats, Ints]:
        """The values to try, missing among them, and which of them is right for each row."""
        values = table.values[:, j]
        distinct, truth = np.unique(values, return_inverse=True)
        if not table.columns[j].numeric or len(distinct) <= self.bins:
            return distinct, truth
        cuts = np.unique(np.nanquantile(values, np.arange(1, self.bins) / self.bins, method="lower"))
        binned = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
        bins, truth = np.unique(binned, return_inverse=True)
        return np.array([np.quantile(values[binned == one], 0.5, method="lower") for one in bins]), truth


def _ask(evidence: Evidence, rows: Table, j: int, candidates: Floats) -> Floats:
    """Candidates x rows: each row's loss with column `j` set to each candidate."""
    answers = []
    batches = min(len(candidates), -(-len(candidates) * rows.values.size // _CELLS))
    for batch in np.array_split(candidates, batches):
        values, labels = np.tile(rows.values, (len(batch), 1)), np.tile(rows.labels, len(batch))
        values[:, j] = np.repeat(batch, len(rows))
        asked = rows.with_rows(values, labels)
        answers.append(objective(rows).losses(asked.truth, given(evidence.queries)(asked)))
    return np.concatenate(answers).reshape(len(candidates), len(rows))
