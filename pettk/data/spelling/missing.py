"""The spellings of a missing value. All are folded: see `raw.fold`."""

ALWAYS_MISSING = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "<na>", "<null>", "(null)", "\\n"})
DOUBTFUL_MISSING = frozenset({"na", "n.a.", "-", "--", "\u2013", "\u2014", ".", "missing", "(blank)"})
"""Missing among text too, unless the column suggests otherwise, but never without a word to the user."""
OBVIOUS_MISSING = ALWAYS_MISSING | DOUBTFUL_MISSING | {".."}
"""Missing among numbers and dates, with no need to say so."""
MISSING_WORDS = OBVIOUS_MISSING | {"none", "nil", "nat", "unknown", "not available"}
"""Every spelling that is missing among numbers and dates."""
