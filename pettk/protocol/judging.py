"""A release before the recipient's metrics."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from pettk.base import Judgement, RecipientMetric, Samples, Table
from pettk.base.seeds import generator
from pettk.protocol.rounds import Rounds


def judge(
    metric: RecipientMetric, table: Table, rounds: Rounds, index: int, release: Table, rng: Generator
) -> Judgement:
    """`release` was made from the members of this round, and is judged on the others."""
    members = rounds.members[index]
    samples = Samples(
        train=table.take(members),
        # Shuffled, since a release may be sorted, and a metric may read only the first rows of a long one.
        release=release.take(rng.permutation(len(release))).recoded(table.columns),
        holdout=table.take(~members),
        weights=rounds.weights()[:, ~members],
        seed=int(generator(rounds.seed, "judge", index).integers(2**31)),
    )
    judgement = metric.judge(samples, rng)
    if np.shape(judgement.values) != (len(samples.weights),):
        raise ValueError(f"{metric.name} did not give one value for each resample")
    return judgement


def common_remarks(judgements: Sequence[Judgement]) -> tuple[str, ...]:
    """Those that at least half of the rounds make."""
    counts = Counter(remark for judgement in judgements for remark in judgement.remarks)
    return tuple(remark for remark, count in counts.most_common() if 2 * count >= len(judgements))
