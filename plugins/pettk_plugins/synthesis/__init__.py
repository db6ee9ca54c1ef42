"""Synthesizers, and the attack that learns one again from its rows."""

from pettk.api import PET, Attack, hookimpl
from pettk_plugins.synthesis.actgan import ACTGAN
from pettk_plugins.synthesis.cart import CART
from pettk_plugins.synthesis.dgan import DGAN
from pettk_plugins.synthesis.likelihood import Likelihood
from pettk_plugins.synthesis.sdv_adapter import CTGAN, TVAE, Copula


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [ACTGAN, CART, DGAN, CTGAN, TVAE, Copula]


@hookimpl
def pettk_attacks() -> list[type[Attack]]:
    return [Likelihood]
