"""Synthesizers with a differential-privacy guarantee."""

from pettk.api import PET, hookimpl
from pettk_plugins.private_synthesis.aim import AIM
from pettk_plugins.private_synthesis.mst import MST


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [MST, AIM]
