"""Attacks on models and on releases, and the metrics that measure them."""

from pettk.api import Attack, Metric, hookimpl
from pettk_plugins.attacks.attribute import Attribute
from pettk_plugins.attacks.closeness import ExactMatch, NearestRecord
from pettk_plugins.attacks.combined import Combined
from pettk_plugins.attacks.confidence import Loss, MaxPosterior
from pettk_plugins.attacks.density import Density
from pettk_plugins.attacks.guidance import Inference, Linkability, SinglingOut
from pettk_plugins.attacks.likelihood import RMIA, LiRA
from pettk_plugins.attacks.marginals import Marginals
from pettk_plugins.attacks.metrics import (
    Advantage,
    AttackAUC,
    EpsilonLowerBound,
    FalsePositiveRate,
    TPRAtLowFPR,
    TruePositiveRate,
)
from pettk_plugins.attacks.parameters import Parameters
from pettk_plugins.attacks.reconstruction import Reconstruction
from pettk_plugins.attacks.refit import Refit
from pettk_plugins.attacks.shadow import Shadow


@hookimpl
def pettk_attacks() -> list[type[Attack]]:
    on_models: list[type[Attack]] = [MaxPosterior, Loss, Shadow, Attribute, LiRA, RMIA, Parameters]
    on_rows: list[type[Attack]] = [ExactMatch, NearestRecord, Density, SinglingOut, Linkability, Inference]
    return [*on_models, *on_rows, Marginals, Reconstruction, Refit, Combined]


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [AttackAUC, Advantage, TruePositiveRate, FalsePositiveRate, TPRAtLowFPR, EpsilonLowerBound]
