"""Conformance checks for plugin authors, and the tables that they run on.

Each check takes a component, at small settings if it is slow, and raises AssertionError with what is wrong.
"""

from typing import Any

from pettk.testing.attacks import check_attack
from pettk.testing.components import check_dataset, check_recognizer, check_study
from pettk.testing.formats import check_format
from pettk.testing.mechanisms import check_mechanism
from pettk.testing.metrics import check_metric
from pettk.testing.models import check_model
from pettk.testing.pets import check_pet, check_step
from pettk.testing.tables import awkward_tables, example_table

__all__ = [
    "awkward_tables",
    "check",
    "check_attack",
    "check_dataset",
    "check_format",
    "check_mechanism",
    "check_metric",
    "check_model",
    "check_pet",
    "check_recognizer",
    "check_step",
    "check_study",
    "example_table",
]

_CHECKS: dict[str, Any] = {
    "mechanisms": check_mechanism,
    "pets": check_pet,
    "steps": check_step,
    "models": check_model,
    "attacks": check_attack,
    "metrics": check_metric,
    "datasets": check_dataset,
    "studies": check_study,
    "formats": check_format,
    "recognizers": check_recognizer,
}


def check(component: Any) -> None:
    """The check for the component's kind. A class is checked at its defaults."""
    _CHECKS[component.kind](component() if isinstance(component, type) else component)
