"""The step that finds undeclared domains with differential privacy."""

from pettk.api import Step, hookimpl
from pettk_plugins.domains.finder import DomainFinder


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [DomainFinder]
