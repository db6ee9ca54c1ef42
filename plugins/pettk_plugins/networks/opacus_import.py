"""Opacus, without the time and the side effects of importing it."""

import logging
import runpy
from functools import cache
from importlib.metadata import distribution
from typing import Any


def import_opacus() -> Any:
    """It calls `logging.basicConfig`, which does nothing while the root logger has a handler."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        import opacus
        import opacus.validators
    finally:
        logging.root.removeHandler(placeholder)
    return opacus


@cache
def rdp_analysis() -> dict[str, Any]:
    """The names in `opacus.accountants.analysis.rdp`. That file needs only scipy; the package takes seconds to load."""
    return runpy.run_path(str(distribution("opacus").locate_file("opacus/accountants/analysis/rdp.py")))
