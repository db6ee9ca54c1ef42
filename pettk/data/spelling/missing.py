"""The spellings of a missing value. All are folded: see `raw.fold`."""

import re

ALWAYS = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "<na>", "<null>", "(null)", "\\n"})
DOUBTFUL = frozenset({"na", "n.a.", "-", "--", "\u2013", "\u2014", ".", "missing", "(blank)"})
"""Missing among text too, unless the column suggests otherwise, but never without a word to the user."""
OBVIOUS = ALWAYS | DOUBTFUL | {".."}
"""Missing among numbers and dates, with no need to say so."""
MISSING_WORDS = OBVIOUS | {"none", "nil", "nat", "unknown", "not available"}
"""Every spelling that is missing among numbers and dates."""


def fits(word: str, other: str) -> bool:
    """Whether a doubtful spelling is of a kind with another word: NA beside EU and APAC, - beside +."""
    if word == "NA":
        return bool(re.fullmatch(r"(?!(YES|NO|TRUE|FALSE|MALE|FEMALE)$)[A-Z]{2,5}", other))
    if word == "Na":
        return bool(re.fullmatch(r"[A-Z][a-z]?", other))
    return word in ("-", "--") and other.startswith("+")
