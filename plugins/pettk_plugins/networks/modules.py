"""Training for any torch module: by autograd, and through Opacus where rows' gradients are clipped."""

import copy
import threading
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pettk.api import Floats, Incompatible, Predictor, current_device
from pettk_plugins.networks.draws import NO_ROW
from pettk_plugins.networks.opacus_import import import_opacus
from pettk_plugins.networks.run import Run
from pettk_plugins.networks.stack import CLIP_GUARD

# A module draws from torch's global generator, which the threads of a process share.
_GLOBAL_GENERATOR = threading.RLock()


@dataclass(frozen=True, eq=False)
class _Logits:
    module: nn.Module

    def __call__(self, encoded: Floats) -> Floats:
        with torch.no_grad():
            return self.module(torch.from_numpy(encoded).float()).reshape(len(encoded), -1).numpy()


def train_module(run: Run) -> Predictor:
    device = torch.device(current_device())
    classes = len(run.table.classes)
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        # `torch.manual_seed` would seed every GPU, and only the one in use is put back.
        torch.default_generator.manual_seed(seed := int(run.draws.weights.integers(2**63)))
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        module = run.model.module(run.encoder.width, classes)
        _check(run, copy.deepcopy(module))
        if run.clip is None:
            _descend(run, module.to(device).train(), device)
        else:
            # Training leaves activations and gradients on a module, so only the parameters are taken from it.
            trained = copy.deepcopy(module).to(device).train()
            _descend(run, _with_row_gradients(run, trained), device)
            with torch.no_grad():
                for kept, learnt in zip(module.parameters(), trained.parameters(), strict=True):
                    kept.copy_(torch.as_tensor(run.kept(learnt.detach().cpu().numpy())))
    module.zero_grad()
    return run.predictor(_Logits(module.cpu().eval()))


def _descend(run: Run, module: nn.Module, device: torch.device) -> None:
    rows = torch.from_numpy(run.encoder.transform(run.table)).to(device)
    labels = torch.from_numpy(run.truth.astype(np.float32 if run.target else np.int64)).to(device)
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    sizes = [parameter.numel() for parameter in parameters]
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": 2 * run.l2},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1]},
    ]
    adam = torch.optim.Adam(groups, lr=run.model.learning_rate)
    for _ in range(run.steps):
        chosen = run.batches(1)[0]
        batch = torch.from_numpy(chosen[chosen != NO_ROW]).to(device)
        gradient = summed_gradient(module, parameters, rows[batch], labels[batch], run.clip) / run.batch
        if run.rule:
            gradient += gradient.new_tensor(run.rule.noise((1, sum(sizes)), run.draws.noise)[0])
        for parameter, part in zip(parameters, gradient.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)
        adam.step()


def summed_gradient(
    module: nn.Module, parameters: list[nn.Parameter], rows: Tensor, labels: Tensor, clip: float | None
) -> Tensor:
    """The sum of the rows' gradients, flat. With `clip`, `module` is one that Opacus has wrapped.

    The loss is the cross-entropy, or half the squared error where `labels` are floats.
    """
    module.zero_grad(set_to_none=True)
    factors = rows.new_zeros(0)
    if len(rows):
        logits = module(rows).reshape(len(rows), -1)
        if labels.is_floating_point():
            loss = (logits[:, 0] - labels).square().sum() / 2
        elif logits.shape[1] == 1:
            loss = nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels.float(), reduction="sum")
        else:
            loss = nn.functional.cross_entropy(logits, labels, reduction="sum")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Full backward hook is firing")
            loss.backward()
    if clip is None:
        return torch.cat([(torch.zeros_like(p) if p.grad is None else p.grad).flatten() for p in parameters])
    samples = [getattr(parameter, "grad_sample", None) for parameter in parameters]
    if present := [sample for sample in samples if sample is not None]:
        if any(len(sample) != len(rows) for sample in present):
            raise Incompatible("a row's gradient cannot be clipped: keep the rows on the first axis of every layer")
        norms = torch.stack([sample.reshape(len(rows), -1).norm(dim=1) for sample in present]).norm(dim=0)
        factors = (clip / (norms + CLIP_GUARD)).clamp(max=1)
    return torch.cat(
        [
            rows.new_zeros(parameter.numel()) if sample is None else factors @ sample.reshape(len(rows), -1)
            for parameter, sample in zip(parameters, samples, strict=True)
        ]
    )


def _with_row_gradients(run: Run, module: nn.Module) -> nn.Module:
    opacus = import_opacus()
    errors = opacus.validators.ModuleValidator.validate(module) or opacus.GradSampleModule.validate(module)
    if errors:
        raise Incompatible(f"Opacus cannot clip the gradients of {run.model.name}: {' '.join(str(errors[0]).split())}")
    return opacus.GradSampleModule(module, loss_reduction="sum")


@torch.no_grad()
def _check(run: Run, module: nn.Module) -> None:
    """Try the module on made-up rows. Opacus looks only at the types of layers that have parameters."""
    name, classes = run.model.name, len(run.table.classes)
    rows = torch.rand(8, run.encoder.width)
    others = torch.cat([rows[:4], -2 * rows[4:]])
    buffers = [buffer.clone() for buffer in module.buffers()]
    with torch.random.fork_rng(devices=[]):
        logits = module.train()(rows)
    if logits.shape not in [(8, classes), *([(8, 1), (8,)] if classes <= 2 else [])]:
        raise Incompatible(
            f"{name}'s module gives logits of shape {tuple(logits.shape)} for 8 rows of {classes} classes"
        )
    if run.clip is None:
        return
    mixes = not torch.allclose(logits[:4], module(others)[:4], rtol=1e-5, atol=1e-7)
    if mixes or not all(map(torch.equal, buffers, module.buffers())):
        raise Incompatible(
            f"{name}'s module mixes the rows of a batch or keeps statistics of them, as BatchNorm does, "
            "so clipping would not bound a row's effect; use LayerNorm"
        )
