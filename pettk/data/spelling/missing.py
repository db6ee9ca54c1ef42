"""The spellings of a missing value. All are folded: see `cells.fold`."""

import re
from collections.abc import Collection

ALWAYS = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "<na>", "<null>", "(null)", "\\n"})
DOUBTFUL = frozenset({"na", "n.a.", "-", "--", "\u2013", "\u2014", ".", "missing", "(blank)"})
"""Missing among text too, unless the column suggests otherwise, but never without a word to the user."""
AMONG_NUMBERS = ALWAYS | DOUBTFUL | {"none", "nil", "nat", "unknown", "..", "not available"}


def is_category(word: str, others: Collection[str]) -> bool:
    """Whether a doubtful spelling fits in with the column's other words: NA beside EU and APAC, - beside +."""
    if word == "NA":
        codes = [other for other in others if other not in ("YES", "NO", "TRUE", "FALSE", "MALE", "FEMALE")]
        return bool(codes) and all(re.fullmatch(r"[A-Z]{2,5}", other) for other in codes)
    if word == "Na":
        return all(re.fullmatch(r"[A-Z][a-z]?", other) for other in others)
    return word in ("-", "--") and any(other.startswith("+") for other in others)
