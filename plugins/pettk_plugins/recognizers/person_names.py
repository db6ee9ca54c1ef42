"""Whether a column's values are people's names, whatever the column is called."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from importlib import import_module
from itertools import pairwise
from pkgutil import iter_modules

from pettk_plugins.recognizers.headers import unaccented

_TITLED = re.compile(r"(?:Dr|Prof|Mr|Mrs|Ms|Miss|Mme|Herr|Frau|Sra?)\.? [A-Z]")
_HINT = re.compile(r"\b(?:first|last|given|family|middle|maiden|\w*name|nom|pr[eé]nom|nombre|apellidos?|naam|nome)\b")
# Towns, makes, colours and months are often named like people.
_THING = re.compile(
    r"\b(?:city|town|village|county|state|region|province|district|country|place|location|site|port|airport|station|"
    r"ward|hospital|school|make|brand|model|product|drug|colou?r|race|month|team|ort|stadt|ville|ciudad)\b"
)
_COMMONEST = 2000
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]{1,6}")
"""In Chinese, Japanese and Korean a name has few characters, and no space after the family name."""


def are_names(header: str, counts: Mapping[str, int]) -> bool:
    """`header` is in lower-case words, and `counts` has the rows of each value: Anna Berg, BERG, ANNA, Dr Berg or Berg.

    No list has every name, but the common ones cover most rows of any real column of names, however long it is.
    """
    common = dict(Counter(counts).most_common(_COMMONEST))
    titled = [count for word, count in common.items() if _TITLED.match(word)]
    if len(titled) > 1 and sum(titled) > sum(common.values()) / 2:
        return True
    if len(common) < 3 or _THING.search(header):
        return False
    parts = {word: unaccented(word.rpartition(",")[2]).split() for word in common if not re.search(r"[\d_]", word)}
    firsts = {word: tokens for word, tokens in parts.items() if 0 < len(tokens) <= 5}
    if len(firsts) < 3:
        return False
    given = [word for word, tokens in firsts.items() if _has_given_name(tokens)]
    weak = [word for word, tokens in firsts.items() if len(tokens) == 1 and _is_weak_name(tokens[0])]
    hinted = bool(_HINT.search(header))
    needed = 0.25 if hinted else 0.35 if len(common) > 50 else 0.6
    # "male single" and "male married" start with one name between them.
    return any(
        len({firsts[word][0] for word in known}) >= (3 if hinted else fewest)
        and sum(map(common.__getitem__, known)) >= needed * sum(common.values())
        for known, fewest in ((given, 3), (weak, 8))
    )


def _has_given_name(tokens: list[str]) -> bool:
    """Whether it starts with a given name, or holds one next to a family name."""
    if len(tokens) == 1 and _UNSPACED.fullmatch(word := tokens[0]):
        splits = [(word[:cut], word[cut:]) for cut in (1, 2, 3)]
        return (len(word) > 1 and word in _listed("first")) or any(map(_is_full_name, splits))
    pairs = [*pairwise(tokens), *pairwise(reversed(tokens))]
    return (tokens[0] in _listed("first") and tokens[0] not in _common_words()) or any(map(_is_full_name, pairs))


def _is_weak_name(word: str) -> bool:
    """A family name, or a given name of one character. Many a town and many a word is one too."""
    return word in _listed("last") or (len(word) == 1 and word in _listed("first"))


def _is_full_name(parts: tuple[str, str]) -> bool:
    return parts[0] in _listed("last") and parts[1] in _listed("first")


@cache
def _common_words() -> frozenset[str]:
    """Such as "may" and "summer"."""
    return frozenset(import_module("faker.providers.lorem.en_US").Provider.word_list)


@cache
def _listed(kind: str) -> frozenset[str]:
    """The first or the last names of all of Faker's locales. One or two letters are as likely to be a code."""
    package = import_module("faker.providers.person")
    names: set[str] = set()
    for locale in iter_modules(package.__path__):
        provider = import_module(f"{package.__name__}.{locale.name}").Provider
        for key in dir(provider):
            # A property stands for the lists of women's and men's names, which are read by themselves.
            if re.search(rf"{kind}_(\w+_)?names", key) and isinstance(held := getattr(provider, key), Collection):
                names.update(held)
    return frozenset(unaccented(name) for name in names if len(name) > 2 or _UNSPACED.fullmatch(name))
