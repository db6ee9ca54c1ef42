"""Whether a column's values look like people's names, whatever the column is called."""

import re
from collections.abc import Sequence

_TITLED = re.compile(r"(?:Dr|Prof|Mr|Mrs|Ms|Miss|Mme|Herr|Frau|Sra?)\.? [A-Z]")
# A few common given names of many languages: among real people, enough bear one of them to tell the column by.
_GIVEN = frozenset(
    """
    aaron adam ahmed aisha alan alex alexander ali alice amanda amy ana andrea andreas andrew angela ann anna anne
    anthony antonio ashley barbara ben benjamin betty bob brian carlos carmen carol catherine charles chris christian
    christine christopher claire claudia daniel david deborah dennis diego donald donna edward elena elizabeth emily
    emma eric eva fatima francesco francisco frank gary george giovanni giuseppe hannah hans helen henry hugo ibrahim
    ivan jack jacob james jane jason javier jean jeffrey jennifer jessica john jon jonathan jorge jose joseph
    joshua josé joão juan julia julie karen katherine kenneth kevin kimberly lars laura linda lisa lucas lucy luis
    manuel marco margaret maria marie mark mary maría matthew mehmet melissa mia michael michelle miguel mike
    mohamed mohammed monika muhammad nancy nicholas nicole olga oliver olivia omar pablo patricia patrick paul pedro
    peter pierre priya rachel rahul rebecca richard robert ronald ryan samuel sandra sara sarah scott sergei sharon
    simon sofia sophie stefan stephanie stephen steven susan thomas timothy tom wei william
    """.split()  # noqa: SIM905
)


def are_names(words: Sequence[str]) -> bool:
    """`words` are distinct: Anna Berg, BERG, ANNA, Dr Berg or Anna."""
    if sum(bool(_TITLED.match(word)) for word in words) > max(1, len(words) / 2):
        return True
    known = sum(map(_starts_with_given_name, words))
    return known >= max(3, len(words) / 10)


def _starts_with_given_name(word: str) -> bool:
    parts = word.rpartition(",")[2].lower().split()
    return 0 < len(parts) <= 4 and parts[0] in _GIVEN and not re.search(r"\d", word)
