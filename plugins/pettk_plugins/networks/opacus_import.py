"""Opacus, without the side effect of importing it."""

import logging
from typing import Any


def import_opacus() -> Any:
    """It calls `logging.basicConfig`, which does nothing while the root logger has a handler."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        import opacus.accountants.analysis.rdp
        import opacus.validators
    finally:
        logging.root.removeHandler(placeholder)
    return opacus
