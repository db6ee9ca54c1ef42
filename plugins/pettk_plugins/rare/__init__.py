"""The step that keeps what few people hold out of a release."""

from pettk.api import Step, hookimpl
from pettk_plugins.rare.step import Rare


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Rare]
