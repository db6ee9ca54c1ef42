"""Each step's batches, dropout masks and noise, for all the runs of a stack."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pettk.api import Floats, Ints
from pettk_plugins.networks.draws import NO_ROW
from pettk_plugins.networks.run import Run
from pettk_plugins.networks.stack import Stack


class Feed:
    """The runs' encoded tables lie one under another, so that one look-up gathers every batch."""

    def __init__(self, stack: Stack, runs: Sequence[Run]) -> None:
        self._stack, self._runs = stack, runs
        # Runs on one table cannot share its encoding, since each draws its own centres and scales.
        encoded = [_widened(run.encoder.transform(run.table), max(stack.widths)) for run in runs]
        labels = [run.truth for run in runs]
        self._starts = np.cumsum([0, *map(len, labels[:-1])])[:, None]
        self._rows = self._tensor(np.concatenate(encoded) if len(encoded) > 1 else encoded[0])
        self._labels = np.concatenate(labels).astype(np.float32 if stack.architecture.outputs == 1 else np.int64)
        clips = [run.clip for run in runs if run.clip is not None]
        self._clips = stack.values.new_tensor(clips)[:, None, None] if clips else None

    def gradients(self) -> Iterator[None]:
        """Each `next` leaves one more step's gradients, as the rule makes them, in the stack."""
        noise = self._noise()
        for inputs, labels, shares in self._batches():
            self._stack.differentiate(inputs, labels, shares, self._clips)
            if self._runs[0].rule:
                self._stack.gradients.add_(next(noise))
            yield

    def _batches(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Each step's inputs, labels and shares. It also sets the step's dropout masks."""
        stack, runs = self._stack, self._runs
        steps = _steps_at_once(runs[0].batch * (sum(stack.architecture.hidden) if stack.dropouts else 8))
        gathered = self._rows.new_empty(0)
        while True:
            batches = [run.batches(steps) for run in runs]
            chosen = np.full((steps, len(runs), max(1, *(batch.shape[1] for batch in batches))), NO_ROW)
            for index, batch in enumerate(batches):
                chosen[:, index, : batch.shape[1]] = batch
            present = chosen != NO_ROW
            # A place that holds no row takes the run's own first row, with a share of 0.
            chosen = np.maximum(chosen, 0) + self._starts
            rows, labels = self._tensor(chosen), self._tensor(self._labels[chosen][:, :, None])
            shares = self._tensor(present[:, :, None] / np.float32(runs[0].batch))
            masks = self._masks(batches, chosen.shape[2])
            for step, size in enumerate(present.any(axis=1).sum(axis=1).clip(min=1).tolist()):
                torch.index_select(self._rows, 0, rows[step, :, :size].flatten(), out=gathered.resize_(0))
                for dropout, (kept, scale) in zip(stack.dropouts, masks, strict=True):
                    dropout.mask = kept[:, step, :, :size].float().mul_(scale)
                inputs = gathered.view(len(runs), size, self._rows.shape[1]).mT
                yield inputs, labels[step, ..., :size], shares[step, ..., :size]

    def _noise(self) -> Iterator[Tensor]:
        steps = _steps_at_once(self._stack.architecture.weights(inputs=32))
        while True:
            yield from self._stack.arrange(
                [
                    run.rule.noise((steps, self._stack.size(index)), run.draws.noise)
                    for index, run in enumerate(self._runs)
                    if run.rule
                ]
            )

    def _masks(self, batches: list[Ints], size: int) -> list[tuple[Tensor, float]]:
        """For each dropout layer: runs x steps x units x batch of 0 and 1, and what a kept unit is multiplied by."""
        masks = []
        for units, rate in zip(self._stack.architecture.hidden, self._stack.architecture.dropouts, strict=True):
            if rate:
                kept = np.zeros((len(batches), len(batches[0]), units, size), dtype=bool)
                for own, run, batch in zip(kept, self._runs, batches, strict=True):
                    own[..., : batch.shape[1]] = run.draws.kept((len(batch), units, batch.shape[1]), rate)
                masks.append((self._tensor(kept.view(np.uint8)), 1 / (1 - rate)))
        return masks

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._stack.values.device)


def _widened(rows: Floats, width: int) -> Floats:
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1]))) if rows.shape[1] < width else rows


def _steps_at_once(numbers: int) -> int:
    """For about this many numbers a step. Count only what all runs share, so that each draws as it would alone."""
    return min(max(2**16 // numbers, 1), 64)
