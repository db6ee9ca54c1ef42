"""Which columns name a person or hold free text, and so must reach no model and no release."""

import re

import numpy as np

from pettk.base import Floats
from pettk.data.inference.person_names import are_names
from pettk.data.raw import Words

IDENTIFIER = "identifier"
FREE_TEXT = "free text"

_WHO = (
    "patient|person|customer|cust|client|user|subject|participant|respondent|employee|emp|staff|student|member|"
    "account|passenger|applicant|record|case|household|policy|card|doctor|physician|contact|mother|father|spouse|"
    "pat|subj|acct|kunden|konto|patienten|personal|mitarbeiter|versicherten|klant"
)
_PERSONAL = re.compile(
    rf"(?:{_WHO}) ?(?:id|no|nr|nbr|num|number|nummer|key|name)|^(?:id|pid|uid|name|nom|nombre)$|"
    r"^(?:patient|person|customer|client|user|participant|respondent|subj|kunde|cliente|paciente)$|"
    r"(?:id|no|num|num[eé]ro)(?: de| du)? (?:cliente?|patient|paciente|compte|cuenta)|"
    r"(?:first|last|sur|given|family|middle|maiden|full|nick|fore|vor|nach|f|l) ?name|"
    r"ssn|mrn|iban|uuid|guid|e ?mail(?: address)?|(?:tele)?phone(?: no| number)?|mobile(?: no| number)?|"
    r"passport(?: no| number)?|(?:social security|nhs|insurance|licen[cs]e) (?:no|number)|national id|"
    r"(?:^|home |street |ip )address|^street"
)
_ID = re.compile(r"(?:^| )(?:id|identifier)$|^id ")
_SERIAL = re.compile(r"(?:^| )(?:no|nr|num|nbr|number|code|key|ref|serial)$|\w{4}nr$|nummer$|^(?:index|row|unnamed 0)$")
_MEASURE = re.compile(
    r"\b(?:year|age|day|week|month|time|timestamp|date|epoch|created|updated|"
    r"amount|price|income|revenue|population|score|count|salary|total|cost|value|balance|size|byte|sale|volume)s?\b"
)
_NOTES = re.compile(r"\b(?:notes?|comments?|remarks?|description|text|feedback|narrative|message)\b")
_CONTACT = re.compile(
    r"[^@\s]+@[^@\s]+\.\w+|https?://\S+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\d{3}-\d\d-\d{4}|"
    r"(\d{1,3}\.){3}\d{1,3}|(\+\d{1,3}[ .-]?)?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\+\d[\d ()-]{8,}"
)
# One e-mail address or phone number, anywhere in a cell, would be published as a category.
_ANY_CONTACT = re.compile(
    r"\w@[\w-]+\.[A-Za-z]{2}|\b\d{3}\)?[ -]\d{3}-\d{4}\b|\+\d{1,3} ?\d[\d ]{8}|\b0\d{2,4} \d{3,4} ?\d{3,4}\b"
)
_SERIAL_TEXT = re.compile(r"[A-Za-z]{1,8}[-_/ ]?\d{5,}[A-Za-z]?|\d{7,}")
_CLINICAL = re.compile(r"\b(?:icd|diag|diagnosis|dx|cpt|snomed|loinc|atc|ndc|procedure)\b")
_PAIR = re.compile(r"\d{1,3} ?/ ?\d{1,3}")


def spaced(name: str) -> str:
    """A column's name as lower-case words: "PatientID" is "patient id", and "Emp #" is "emp no"."""
    name = re.sub(r"#|\b[Nn][°º]", " no ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _personal(name: str) -> bool:
    return bool(re.search(rf"(?:^| )(?:{_PERSONAL.pattern})$", name))


def numbers_aside(name: str, values: Floats) -> str | None:
    """Being distinct is not enough, since measurements are too: it takes a telling name or a telling pattern."""
    values = values[~np.isnan(values)]
    if len(values) < 5 or not (np.array_equal(values[:64], values[:64].round()) and (values == values.round()).all()):
        return None
    low, high = values.min(), values.max()
    if high - low < 4:
        return None
    name = spaced(name)
    distinct = len(np.unique(values))
    share = distinct / len(values)
    if _personal(name) and (distinct > 10 or share > 0.9):
        return IDENTIFIER
    if _ID.search(name) and (share > 0.9 or (share > 0.2 and distinct > 50)):
        return IDENTIFIER
    if _MEASURE.search(name) or distinct < 20:
        return None
    one_length = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if share < 0.95:
        # A person's number comes back at each visit. Round sums, days such as 20240131 and clinical codes do too.
        innocent = (values % 100 == 0).mean() > 0.5 or 19e6 < low <= high < 21e6 or _CLINICAL.search(name)
        return IDENTIFIER if one_length and not innocent else None
    numbered = distinct == len(values) and high - low < 1.1 * distinct
    return IDENTIFIER if numbered or one_length or _SERIAL.search(name) else None


def words_aside(name: str, cells: Words) -> str | None:
    present = [(word, count) for word, count in zip(cells.words, cells.counts.tolist(), strict=True) if word]
    distinct, rows = len(present), sum(count for _, count in present)
    share = distinct / rows
    mostly_once = sum(count == 1 for _, count in present) > distinct / 2
    sample = sorted(word for word, _ in present)[:: max(1, distinct // 200)]
    length = sum(max(len(word.split()), len(word) / 12) for word in sample) / len(sample)
    name = spaced(name)
    if _personal(name) and (
        distinct > 10 or (share > 0.5 and distinct > 2) or (name.endswith("name") and distinct > 2)
    ):
        return IDENTIFIER
    if sum(len(word) < 200 and bool(_CONTACT.fullmatch(word)) for word in sample) > len(sample) / 2:
        return IDENTIFIER
    if mostly_once and ((length >= 5 and (distinct >= 10 or share > 0.9)) or (_NOTES.search(name) and length >= 2)):
        return FREE_TEXT
    if any(_ANY_CONTACT.search(word) for word, _ in present):
        return FREE_TEXT if length >= 4 else IDENTIFIER
    if _CLINICAL.search(name) and not _ID.search(name) and length < 2 and share <= 0.9:
        return None
    if are_names(name, dict(present)) or (distinct > 10 and all(map(_SERIAL_TEXT.fullmatch, sample))):
        return IDENTIFIER
    if (share > 0.9 and distinct >= 10) or (share > 0.5 and distinct > 50):
        if all(map(_PAIR.fullmatch, sample)):
            return "two numbers in a cell"
        return FREE_TEXT if length >= 4 else IDENTIFIER
    if distinct > 50 and share > 0.1:
        names = sum(word.istitle() and 2 <= len(word.split()) <= 3 for word in sample) > 0.9 * len(sample)
        return IDENTIFIER if names or _ID.search(name) else FREE_TEXT if length >= 8 else None
    return None


def repeats(cells: Words) -> bool:
    """Whether an identifier looks like a key of people with several rows. Names and streets repeat by chance."""
    keys = np.array([bool(re.search(r"[\d@]", word)) and not re.search(r"[^\W\d]{3} ", word) for word in cells.words])
    return bool(10 < keys.sum() < 0.9 * cells.counts[keys].sum())
