"""Sort runs into stacks, and train each stack."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import torch

from pettk.api import Predictor, current_device
from pettk_plugins.networks.feed import Feed
from pettk_plugins.networks.models import MLP, Architecture, Job
from pettk_plugins.networks.modules import train_module
from pettk_plugins.networks.run import Run
from pettk_plugins.networks.stack import Descent, Stack

# A stack is cut where its weights would outgrow the processor's cache, or its encoded tables 256 MB.
_MOST_WEIGHTS = 250_000
_MOST_CELLS = 2**26


def train(jobs: Sequence[Job]) -> list[Predictor]:
    """The built-in networks train in stacks, and any other module on its own."""
    runs = [Run.of(*job) for job in jobs]
    predictors: dict[Run, Predictor] = {}
    alike: dict[tuple[Architecture, Hashable], list[Run]] = defaultdict(list)
    with _denormals_flushed():
        for run in runs:
            if isinstance(run.model, MLP) and type(run.model).module is MLP.module:
                architecture = run.model.architecture(len(run.table.classes), regression=run.target is not None)
                alike[architecture, (run.batch, run.rule is None, run.clip is None)].append(run)
            else:
                predictors[run] = train_module(run)
        for (architecture, _), group in alike.items():
            for stacked in _cut(architecture, group):
                predictors |= _train_stack(architecture, stacked)
    return [predictors[run] for run in runs]


def _cut(architecture: Architecture, runs: list[Run]) -> Iterator[list[Run]]:
    """Stacks of bounded size, in which no run idles for more than a third of the steps."""
    stacked: list[Run] = []
    weights = cells = 0
    for run in sorted(runs, key=lambda run: run.steps):
        width = run.encoder.width
        weights, cells = weights + architecture.weights(width), cells + len(run.table) * width
        if stacked and (weights > _MOST_WEIGHTS or cells > _MOST_CELLS or run.steps > 1.5 * stacked[0].steps):
            yield stacked
            stacked, weights, cells = [], architecture.weights(width), len(run.table) * width
        stacked.append(run)
    yield stacked


@torch.inference_mode()
def _train_stack(architecture: Architecture, runs: list[Run]) -> dict[Run, Predictor]:
    widths = [run.encoder.width for run in runs]
    stack = Stack(architecture, widths, [run.draws.weights for run in runs], current_device())
    descent = Descent(stack, [run.model.learning_rate for run in runs], [run.l2 for run in runs])
    gradients = Feed(stack, runs).gradients()
    predictors: dict[Run, Predictor] = {}
    done = 0
    for index, run in enumerate(runs):
        for _ in range(done, done := run.steps):
            next(gradients)
            descent.step()
        predictors[run] = run.predictor(stack.network(index, run.kept))
    return predictors


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """A dead unit's Adam moments decay into denormal numbers, on which many processors are far slower."""
    flushed_before = bool(torch.tensor(1e-30) * 1e-10 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
