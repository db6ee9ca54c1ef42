"""A release before the recipient's metrics."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.random import Generator

from pettk.base import Floats, Incompatible, Judgement, RecipientMetric, Release, Samples, Table
from pettk.base.seeds import generator
from pettk.components.registry import registry
from pettk.data.partitions import Partition
from pettk.protocol.choices import suited
from pettk.protocol.releases import in_classes_of
from pettk.protocol.rounds import Rounds


def judge(
    metric: RecipientMetric,
    table: Table,
    rounds: Rounds,
    index: int,
    release: Table,
    rng: Generator,
    by: Sequence[Partition] = (),
) -> Judgement:
    """`release` was made from the members of this round, and is judged on the others.

    A metric that ranks tables gets the resamples once more for each subgroup, with the other rows given no weight.
    """
    members = rounds.members[index]
    weights = rounds.weights()[:, ~members]
    if metric.headline and by:
        weights = np.vstack([weights, *(weights * rows[~members] for one in by for _, rows in one.masks())])
    samples = Samples(
        train=table.take(members),
        # Shuffled, since a release may be sorted, and a metric may read only the first rows of a long one.
        release=release.take(rng.permutation(len(release))).recoded(table.columns),
        holdout=table.take(~members),
        weights=weights,
        seed=int(generator(rounds.seed, "judge", index).integers(2**31)),
    )
    judgement = metric.judge(samples, rng)
    if np.shape(judgement.values) != (len(samples.weights),):
        raise ValueError(f"{metric.name} did not give one value for each resample")
    return judgement


def losses(real: Table, release: Table, rng: Generator) -> Sequence[str]:
    """What the decisive metrics remark of a release of the whole table, as far as its recipient may be told."""
    release, metrics = in_classes_of(real, Release(release)).table, suited("metrics", "decisive", real)
    return registry().ask("pettk_losses", real=real, release=release.recoded(real.columns), metrics=metrics, rng=rng)


def checked(real: Table, release: Table) -> Iterator[tuple[RecipientMetric, Judgement]]:
    """The `checked` metrics on a release of the whole table. A third of the people stand in for held-out ones."""
    rng, people = generator(0, "checked"), np.unique(real.persons, return_inverse=True)[1]
    held = rng.permutation(people.max() + 1)[people] % 3 == 0
    weights = np.ones((1, held.sum()))
    samples = Samples(train=real.take(~held), release=release, holdout=real.take(held), weights=weights, seed=0)
    for metric in suited("metrics", "checked", real):
        with suppress(Incompatible):
            yield metric, metric.judge(samples, rng)


def by_resample(judgements: Sequence[Judgement], rounds: Rounds) -> Floats:
    """Rounds x (everyone, then each subgroup) x resamples."""
    values = np.array([judgement.values for judgement in judgements])
    return values.reshape(len(values), -1, min(len(rounds.weights()), values.shape[1]))


def common_remarks(judgements: Sequence[Judgement]) -> tuple[str, ...]:
    """Those that at least half of the rounds make, by their mean place, since a metric puts its gravest first."""
    places: dict[str, list[int]] = {}
    for place, remark in (placed for judgement in judgements for placed in enumerate(judgement.remarks)):
        places.setdefault(remark, []).append(place)
    common = {remark: sum(at) / len(at) for remark, at in places.items() if 2 * len(at) >= len(judgements)}
    return tuple(sorted(common, key=common.__getitem__))
