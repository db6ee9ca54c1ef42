"""Opacus, without the side effect of importing it, or without its cost."""

import logging
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from typing import Any


def import_opacus() -> Any:
    """It calls `logging.basicConfig`, which does nothing while the root logger has a handler."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        import opacus.validators
    finally:
        logging.root.removeHandler(placeholder)
    return opacus


@cache
def rdp_analysis() -> dict[str, Any]:
    """The names of `opacus.accountants.analysis.rdp`, which needs only SciPy. Its package would load most of torch."""
    if (package := find_spec("opacus")) is None:
        raise ModuleNotFoundError("No module named 'opacus'")
    return run_path(str(Path(str(package.origin)).parent / "accountants" / "analysis" / "rdp.py"))
