"""Whether a column's values are people's names, whatever the column is called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache
from importlib import import_module

_LOCALES = ("en_US", "en_GB", "en_IN", "de_DE", "es_ES", "es_MX", "fr_FR", "it_IT", "nl_NL", "pl_PL", "pt_BR", "tr_TR")
_TITLED = re.compile(r"(?:Dr|Prof|Mr|Mrs|Ms|Miss|Mme|Herr|Frau|Sra?)\.? [A-Z]")
_HINT = re.compile(r"\b(?:first|last|given|family|middle|maiden|\w*name|nom|pr[eé]nom|nombre|apellidos?|naam|nome)\b")
# Towns, makes, colours and months are often named like people.
_THING = re.compile(
    r"\b(?:city|town|village|county|state|region|province|district|country|place|location|site|port|airport|station|"
    r"ward|hospital|school|make|brand|model|product|drug|colou?r|race|month|team|ort|stadt|ville|ciudad)\b"
)
_COMMONEST = 2000


def are_names(header: str, counts: Mapping[str, int]) -> bool:
    """`header` is in lower-case words, and `counts` has the rows of each value: Anna Berg, BERG, ANNA, Dr Berg or Berg.

    No list has every name, but the common ones cover most rows of any real column of names, however long it is.
    """
    common = dict(Counter(counts).most_common(_COMMONEST))
    if sum(bool(_TITLED.match(word)) for word in common) > max(1, len(common) / 2):
        return True
    if len(common) < 3 or _THING.search(header):
        return False
    parts = {word: _plain(word.rpartition(",")[2]).split() for word in common if not re.search(r"[\d_]", word)}
    firsts = {word: tokens for word, tokens in parts.items() if 0 < len(tokens) <= 4}
    if len(firsts) < 3:
        return False
    given = [word for word, tokens in firsts.items() if tokens[0] in _listed("first_names")]
    family = [word for word, tokens in firsts.items() if len(tokens) == 1 and tokens[0] in _listed("last_names")]
    hinted = bool(_HINT.search(header))
    needed = 0.25 if hinted else 0.35 if len(common) > 50 else 0.6
    return any(
        len(known) >= (3 if hinted else fewest) and sum(map(common.__getitem__, known)) >= needed * sum(common.values())
        for known, fewest in ((given, 3), (family, 8))
    )


def _plain(text: str) -> str:
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(letter)
    )


@cache
def _listed(kind: str) -> frozenset[str]:
    """Faker's names of this kind. Those of one or two letters are as likely to be codes."""
    providers = (import_module(f"faker.providers.person.{locale}").Provider for locale in _LOCALES)
    lists = (getattr(provider, name) for provider in providers for name in dir(provider) if name.startswith(kind))
    return frozenset(_plain(name) for names in lists for name in names if len(name) > 2)
