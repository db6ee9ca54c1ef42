"""Find the privacy-enhancing technology that keeps the most predictive value for the least risk."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pettk.base import InputError as InputError
    from pettk.components.catalogue import describe as describe
    from pettk.components.catalogue import list_components as list_components
    from pettk.report.results import Results as Results
    from pettk.run.cache.store import clear_cache as clear_cache
    from pettk.workflows.audit import audit as audit
    from pettk.workflows.audit_model import audit_model as audit_model
    from pettk.workflows.evaluate import Interrupted as Interrupted
    from pettk.workflows.evaluate import evaluate as evaluate
    from pettk.workflows.evaluate import preview as preview
    from pettk.workflows.inspect import inspect as inspect
    from pettk.workflows.load_model import load_model as load_model
    from pettk.workflows.private_model import PrivateClassifier as PrivateClassifier
    from pettk.workflows.private_model import PrivateRegressor as PrivateRegressor
    from pettk.workflows.private_model import private_model as private_model
    from pettk.workflows.protect import protect as protect
    from pettk.workflows.reproduce import reproduce as reproduce
    from pettk.workflows.search import search as search
    from pettk.workflows.synthesizer import load_synthesizer as load_synthesizer
    from pettk.workflows.synthesizer import synthesizer as synthesizer

# Each name is imported when it is first used, so that `pettk list` loads no heavy library.
_HOMES = {
    "InputError": "pettk.base",
    "describe": "pettk.components.catalogue",
    "list_components": "pettk.components.catalogue",
    "Results": "pettk.report.results",
    "clear_cache": "pettk.run.cache.store",
    "audit": "pettk.workflows.audit",
    "Interrupted": "pettk.workflows.evaluate",
    "evaluate": "pettk.workflows.evaluate",
    "preview": "pettk.workflows.evaluate",
    "inspect": "pettk.workflows.inspect",
    "load_model": "pettk.workflows.load_model",
    "private_model": "pettk.workflows.private_model",
    "PrivateClassifier": "pettk.workflows.private_model",
    "PrivateRegressor": "pettk.workflows.private_model",
    "synthesizer": "pettk.workflows.synthesizer",
    "load_synthesizer": "pettk.workflows.synthesizer",
    "search": "pettk.workflows.search",
    "audit_model": "pettk.workflows.audit_model",
    "protect": "pettk.workflows.protect",
    "reproduce": "pettk.workflows.reproduce",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("pettk")
    if name not in _HOMES:
        raise AttributeError(f"module 'pettk' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
