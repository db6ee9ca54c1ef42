"""The step that finds undeclared domains with differential privacy."""

from pettk.api import Step, hookimpl
from pettk_plugins.domains.step import Domains


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Domains]
