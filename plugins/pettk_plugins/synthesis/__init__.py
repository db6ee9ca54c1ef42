"""Synthesizers."""

from pettk.api import PET, hookimpl
from pettk_plugins.synthesis.actgan import ACTGAN
from pettk_plugins.synthesis.cart import CART
from pettk_plugins.synthesis.dgan import DGAN
from pettk_plugins.synthesis.sdv_adapter import CTGAN, TVAE, Copula


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [ACTGAN, CART, DGAN, CTGAN, TVAE, Copula]
