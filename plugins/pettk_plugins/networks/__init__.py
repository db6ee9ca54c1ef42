"""Neural networks, and the PETs that change their gradients."""

from collections.abc import Sequence

from pettk.api import PET, Mechanism, Model, Predictor, hookimpl
from pettk_plugins.networks.dp_sgd import DPSGD
from pettk_plugins.networks.gradient_noise import gradient_pet
from pettk_plugins.networks.models import MLP, Deep, Funnel, Job, Wide


@hookimpl
def pettk_models() -> list[type[Model]]:
    return [MLP, Wide, Funnel, Deep]


@hookimpl
def pettk_pets(mechanisms: Sequence[type[Mechanism]]) -> list[type[PET]]:
    return [DPSGD, *(gradient_pet(mechanism) for mechanism in mechanisms if mechanism.samples())]


@hookimpl
def pettk_devices() -> list[str]:
    import torch

    if not torch.cuda.is_available():
        return []
    return ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]


@hookimpl
def pettk_train(jobs: Sequence[Job]) -> list[Predictor]:
    from pettk_plugins.networks.training import train

    return train(jobs)
