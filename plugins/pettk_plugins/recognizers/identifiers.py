"""Which columns name a person or hold free text, and so must reach no model and no release."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pettk.api import Floats, Table, header_words
from pettk_plugins.recognizers.headers import is_identifying, is_measure
from pettk_plugins.recognizers.person_names import are_names

IDENTIFIER = "identifier"
FREE_TEXT = "free text"

_ID = re.compile(r"(?:^| )(?:id|identifier)$|^id ")
_SERIAL = re.compile(r"(?:^| )(?:no|nr|num|nbr|number|code|key|ref|serial)$|\w{4}nr$|nummer$|^(?:index|row|unnamed 0)$")
_NOTES = re.compile(r"\b(?:notes?|comments?|remarks?|description|text|feedback|narrative|message)\b")
_CONTACT = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+|https?://\S+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\d{3}-\d\d-\d{4}|"
    r"(\d{1,3}\.){3}\d{1,3}|(\+\d{1,3}[ .-]?)?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\+\d[\d ()-]{8,}"
)
_ANY_CONTACT = re.compile(
    r"\w@[\w-]+\.[A-Za-z]{2}|\b\d{3}\)?[ -]\d{3}-\d{4}\b|\+\d{1,3} ?\d[\d ]{8}|\b0\d{2,4} \d{3,4} ?\d{3,4}\b"
)
_SERIAL_TEXT = re.compile(r"[A-Za-z]{1,8}[-_/ ]?\d{5,}[A-Za-z]?|\d{7,}")
_CLINICAL = re.compile(r"\b(?:icd|diag|diagnosis|dx|cpt|snomed|loinc|atc|ndc|procedure)\b")
_PAIR = re.compile(r"\d{1,3} ?/ ?\d{1,3}")
_SAMPLE = 5000
_MOST_OTHERS = 100


def has_contact(word: str) -> bool:
    """Whether an e-mail address or a phone number stands anywhere in it."""
    return bool(_ANY_CONTACT.search(word))


def numbers_aside(name: str, values: Floats) -> str | None:
    """Being distinct is not enough, since measurements are too: it takes a telling name or a telling pattern."""
    values = values[~np.isnan(values)]
    if len(values) < 5 or not (np.array_equal(values[:64], values[:64].round()) and (values == values.round()).all()):
        return None
    low, high = values.min(), values.max()
    if high - low < 4:
        return None
    personal, measure, name = is_identifying(name), is_measure(name), header_words(name)
    distinct = len(np.unique(values))
    share = distinct / len(values)
    if personal and (distinct > 10 or share > 0.9):
        return IDENTIFIER
    if _ID.search(name) and (share > 0.9 or (share > 0.2 and distinct > 50)):
        return IDENTIFIER
    if measure or distinct < 20:
        return None
    one_length = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if share < 0.95:
        # A person's number comes back at each visit. Round sums, days such as 20240131 and clinical codes do too.
        innocent = (values % 100 == 0).mean() > 0.5 or 19e6 < low <= high < 21e6 or _CLINICAL.search(name)
        return IDENTIFIER if one_length and not innocent else None
    # Where amounts lie so close that many differ by 1, many are also equal. Numbers that are handed out never are.
    steps = np.diff(np.sort(values))
    numbered = int((steps == 1).sum()) >= max(min(30, 0.8 * distinct), 20 * int((steps == 0).sum()))
    return IDENTIFIER if numbered or one_length or _SERIAL.search(name) else None


def keys(table: Table) -> Iterator[str]:
    """The columns that are keys, though neither their headers nor their digits say so."""
    _, firsts, whose = np.unique(table.persons, return_index=True, return_inverse=True)
    held = [(values, column.numeric) for values, column in zip(table.values.T, table.columns, strict=True)]
    truth = table.truth.astype(np.float64), table.task == "regression"
    for j, column in enumerate(table.columns):
        if column.integer and not column.date_format and column.name != table.target:
            values, others = held[j][0], [truth, *(one for one in held[:_MOST_OTHERS] if one is not held[j])]
            # A person's second number is as distinct among people as a row's number is among rows.
            personal = table.people is not None and np.mean(values == values[firsts][whose]) > 0.99
            rows = firsts if personal else slice(None)
            if is_key(column.name, values[rows], ((other[rows], numeric) for other, numeric in others)):
                yield column.name


def is_key(name: str, values: Floats, others: Iterable[tuple[Floats, bool]]) -> bool:
    """Whether these are whole numbers that are nearly all distinct, evenly spread and unrelated to the other columns.

    Each of `others` has a column's values, and whether they are numbers and not codes. Amounts thin out toward their
    ends, are often round, and go with something else.
    """
    filled = np.flatnonzero(~np.isnan(values))
    ordered = np.sort(values[filled].astype(np.float64))
    count = len(ordered)
    if count < 80 or is_measure(name) or np.mean(np.diff(ordered) > 0) < 0.95 or np.mean(ordered % 1 == 0) < 0.99:
        return False
    # Without the ends, so that a few odd values decide nothing.
    cut = min(4, count // 100)
    low, high, inner = ordered[cut], ordered[-1 - cut], ordered[cut + 1 : -1 - cut]
    days = 36_000 < low < high < 50_000  # A spreadsheet's dates of this century.
    if low < 0 or days or np.mean(ordered % 10 == 0) > 0.4:
        return False
    # Neyman's smooth test of an even spread, which is χ² with 4 degrees of freedom, with room for gaps in real keys.
    moments = np.polynomial.legendre.legvander(2 * (inner - low) / (high - low) - 1, 4).mean(axis=0)[1:]
    if moments**2 @ [3, 5, 7, 9] > 0.03 + 10 / len(inner):
        return False
    rows = np.random.default_rng(0).permutation(filled)[:_SAMPLE]
    return not any(_related(values[rows], other[rows], numeric) for other, numeric in others)


def _related(values: Floats, other: Floats, numeric: bool) -> bool:
    """Whether the other column's categories, or its fifths, explain more of the values than chance could."""
    if numeric and not np.isnan(other).all():
        other = np.where(np.isnan(other), np.nan, np.searchsorted(np.nanquantile(other, np.arange(1, 5) / 5), other))
    _, groups, sizes = np.unique(other, return_inverse=True, return_counts=True)
    scores = (values - values.mean()) / values.std()
    explained = float((np.bincount(groups, scores) ** 2 / sizes).sum())
    # By chance it is χ² with one degree of freedom less than there are groups.
    free = len(sizes) - 1
    return explained - free > max(0.02 * len(values), 10 + 5 * np.sqrt(2 * free))


def words_aside(name: str, counts: Mapping[str, int]) -> str | None:
    present = sorted(counts.items())
    distinct, rows = len(present), sum(count for _, count in present)
    share = distinct / rows
    # A sample of the rows and not of the words, so that a few odd cells decide nothing.
    ends = np.cumsum([count for _, count in present])
    sample = [present[i][0] for i in np.searchsorted(ends, np.arange(0, rows, max(1, rows // 200)), side="right")]
    length = sum(max(len(word.split()), len(word) / 12) for word in sample) / len(sample)
    once = [word for word, count in present if count == 1]
    written = len(once) > max(distinct / 2, rows / 10)
    prose = sum(max(len(word.split()), len(word) / 12) for word in once[:200]) / max(len(once[:200]), 1)
    personal, name = is_identifying(name), header_words(name)
    if personal and (distinct > 10 or (share > 0.5 and distinct > 2) or (name.endswith("name") and distinct > 2)):
        return IDENTIFIER
    if sum(len(word) < 200 and bool(_CONTACT.fullmatch(word)) for word in sample) > len(sample) / 2:
        return IDENTIFIER
    if written and ((prose >= 5 and (distinct >= 10 or share > 0.9)) or (_NOTES.search(name) and prose >= 2)):
        return FREE_TEXT
    if sum(map(has_contact, sample)) > len(sample) / 2:
        return FREE_TEXT if length >= 4 else IDENTIFIER
    if _CLINICAL.search(name) and not _ID.search(name) and length < 2 and share <= 0.9:
        return None
    if are_names(name, dict(present)) or (distinct > 10 and _mostly(_SERIAL_TEXT, sample)):
        return IDENTIFIER
    if (share > 0.9 and distinct >= 10) or (share > 0.5 and distinct > 50):
        if _mostly(_PAIR, sample):
            return "two numbers in a cell"
        return FREE_TEXT if length >= 4 else IDENTIFIER
    if distinct > 50 and share > 0.1:
        names = sum(word.istitle() and 2 <= len(word.split()) <= 3 for word in sample) > 0.9 * len(sample)
        return IDENTIFIER if names or _ID.search(name) else FREE_TEXT if length >= 8 else None
    return None


def _mostly(pattern: re.Pattern[str], sample: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(word)) for word in sample) > 0.9 * len(sample)
