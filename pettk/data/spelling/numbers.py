"""Numbers as people write them: 1,234.5 and 1.234,5, (12) and 12-, $5 and 70 kg."""

import math
import re
import unicodedata

import numpy as np

from pettk.base import Floats

_CURRENCY = "[$€£¥₹]"
_UNIT = rf" ?(?:%|{_CURRENCY}|°[CF]?|kg|mg|cm|mm|km|ml)| [A-Za-zμ]{{1,8}}(?:/[A-Za-z]{{1,4}}\d?)?"
_PATTERNS = {
    mark: re.compile(
        rf"(?P<sign>[-+(]?)(?P<prefix>{_CURRENCY} ?)?(?P<inner>-?)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:[ '\u2019{group}]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}|\d*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d+)?(?P<minus>-?)(?P<suffix>{_UNIT})?(?P<close>\)?)",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_LONGEST = 400

SHOWS_POINT = re.compile(r"[-+]?(?![1-9]\d{0,2}\.\d{3}$)(\d*\.\d+|\d{4,})([eE][-+]?\d+)?")
"""A plain number such as 0.5 or 1234, which nobody writes who puts points between thousands."""


def read_number(word: str, mark: str) -> tuple[float, tuple[str, str]]:
    """Its value with this decimal mark, or NaN; and the currency or unit before and after it."""
    if not word.isascii():
        word = unicodedata.normalize("NFKC", word).replace("\u2212", "-")
    match = _PATTERNS[mark].fullmatch(word) if len(word) < _LONGEST else None
    if not match or not (match["whole"] or match["fraction"]) or (match["sign"] == "(") != bool(match["close"]):
        return math.nan, ("", "")
    signs = (match["sign"] in ("-", "(")) + len(match["inner"] + match["minus"])
    whole = match["whole"] if match["whole"].isdigit() else re.sub(r"\D", "", match["whole"])
    value = float(f"{whole}.{match['fraction'] or 0}{match['exponent'] or ''}")
    if signs > 1 or math.isinf(value):
        return math.nan, ("", "")
    return -value if signs else value, (match["prefix"] or "", match["suffix"] or "")


def read_plain(words: list[str]) -> Floats | None:
    """The quick way, for words made of digits, signs and points alone. None if any is not a number."""
    try:
        values = np.array([word or "nan" for word in words] if "" in words else words, dtype=np.float64)
    except ValueError:
        return None
    return np.where(np.isinf(values), np.nan, values)
