"""The 18 kinds of identifier in the HIPAA Safe Harbor list, 45 CFR 164.514(b)(2)(i), and the headers that name them."""

import re
from dataclasses import dataclass

from pettk.api import header_words

_NUMBER = r" ?(?:id|identifier|no|nr|nbr|num|number|key)\b"
PERSON = (
    "patient|pat|pt|person|subject|subj|usubj|participant|respondent|member|customer|cust|client|user|student|employee"
)


@dataclass(frozen=True)
class Kind:
    letter: str
    name: str
    headers: str
    confirm: str = ""
    """What no program can tell from the table."""


NAMES = Kind(
    "A",
    "Names",
    r"^names?$|\b(?:initials|employer$|(?:first|last|sur|given|family|middle|maiden|full|nick|fore|f|l|mother|father|"
    rf"spouse|guardian|contact|kin|employer|{PERSON})s? ?name)\b",
    "that no kept column names a person, a relative, a member of the household or an employer",
)
PLACES = Kind(
    "B",
    "Places smaller than a state",
    r"\b(?:addr(?:ess)?|street|city|town(?:ship)?|village|county|parish|borough|municipality|district|precinct|"
    r"neighbou?rhood|tract|census block|block ?group|puma|fips|geo ?(?:code|hash|id)|lat|latitude|lon|lng|^long$|"
    r"longitude|coordinates|msa|cbsa|metro|birth ?place|place of|location|residence$|zip(?: ?code)?|zcta|"
    r"post(?:al)? ?code|postal)\b",
    "that no kept column, such as a region or a clinic, marks an area smaller than a state; and that by the current "
    "census, more than 20,000 people live under each three digits of a ZIP code that are shown",
)
DATES = Kind(
    "C",
    "Dates but for the year, and ages over 89",
    r"\b(?:\w*(?<!up)(?<!candi)date|dob|dod|birthday|datetime|timestamp|dt|days? birth)\b",
    "that no kept column holds a part of a date or an age under another name, or gives one back, as a count of days "
    "from a known day does",
)
OTHER = Kind(
    "R",
    "Any other unique identifying number, characteristic or code",
    rf"^[pu]?id$|\b(?:uuid|guid)\b|\b(?:{PERSON}|encounter|admission|hadm|claim|case|record|household|specimen){_NUMBER}",
    "that no kept value, such as a rare occupation, marks one person; and that you know of no way in which what is "
    "left could identify someone",
)
KINDS = (
    NAMES,
    PLACES,
    DATES,
    Kind("D", "Telephone numbers", rf"\b(?:(?:tele|cell)?phone|mobile|tel)(?:{_NUMBER}|(?: \d)?$)"),
    Kind("E", "Fax numbers", r"\bfax\b"),
    Kind("F", "E-mail addresses", r"\be ?mail(?: ?address)?(?: \d)?$"),
    Kind("G", "Social Security numbers", rf"\bssn\b|\bsocial security(?:{_NUMBER}|$)"),
    Kind("H", "Medical record numbers", rf"\bmrn\b|\b(?:medical record|med rec|chart|patient|pat|pt){_NUMBER}"),
    Kind(
        "I",
        "Health plan beneficiary numbers",
        rf"\b(?:mbi|hicn)\b|\b(?:beneficiary|bene|subscriber|insurance|policy|plan|medicare|medicaid|member){_NUMBER}",
    ),
    Kind("J", "Account numbers", rf"\biban\b|\b(?:account|acct|card){_NUMBER}"),
    Kind("K", "Certificate and licence numbers", rf"\b(?:licen[cs]e|certificate|cert|passport)(?:{_NUMBER}|$)"),
    Kind(
        "L", "Vehicle identifiers and plates", rf"\b(?:vin|(?:licen[cs]e|number) plate)\b|\b(?:vehicle|plate){_NUMBER}"
    ),
    Kind(
        "M",
        "Device identifiers and serial numbers",
        rf"\b(?:udi|imei|mac address|serial$)\b|\b(?:device|serial){_NUMBER}",
    ),
    Kind("N", "Web addresses", r"\b(?:url|uri|web ?site|homepage)\b"),
    Kind("O", "IP addresses", r"\bip(?: ?addr(?:ess)?|v \d)?$"),
    Kind(
        "P",
        "Biometric identifiers",
        r"\b(?:biometric|(?:finger|voice) ?print|(?:retina|iris) scan)",
        "that no kept numbers describe a finger, a voice, an eye or a genome",
    ),
    Kind(
        "Q",
        "Full-face photographs and the like",
        r"\b(?:photo(?:graph)?|portrait|image|picture)(?: (?:file|path|id))?$",
        "that no kept column holds or points to an image, and that none goes with the table",
    ),
    OTHER,
)
CONTACTS = ("A", "B", "C", "D", "E", "F", "N", "P", "Q")
"""The kinds that describe or reach a person, and are no key."""


def kind_of(name: str) -> Kind | None:
    """The kind that this header names. "IP address" is no place, so the first three kinds are tried last."""
    words = header_words(name)
    return next((kind for kind in (*KINDS[3:], *KINDS[:3]) if re.search(kind.headers, words)), None)
