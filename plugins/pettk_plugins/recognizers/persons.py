"""Which column says whose row it is: by its header, and by how the other columns behave among its rows."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np

from pettk.api import Ints, SourceColumn, header_words
from pettk_plugins.recognizers.headers import is_measure, owner, trait
from pettk_plugins.recognizers.identifiers import numbers_aside, words_aside

NOBODY = -1
_FEWEST = 20
"""Among fewer values than this, a column's behaviour says too little."""
_MOST_COLUMNS = 60
_MOST_PAIRS = 20_000
_SEXES = {"m", "f", "w", "male", "female", "man", "woman", "men", "women"}


def find_person(source: Mapping[str, SourceColumn]) -> dict[str, bool]:
    """In a wide table, it looks at the first columns and at those with a telling header."""
    names = [name for j, name in enumerate(source) if j < _MOST_COLUMNS or owner(name) not in (None, "thing")]
    columns = [_Column(name, source[name]) for name in names]
    keys = [_Key(column, columns) for column in columns if column.could_be_key]
    for kind in ("person", "staff"):
        named = [key for key in keys if owner(key.name) == kind and key.fits_header]
        repeated = [key for key in named if key.column.repeated > 0]
        if any(not key.column.repeated and key.column.filled > 0.9 for key in named):
            # One number for each row, so a few shared names or addresses are chance, or a family.
            return {key.name: False for key in repeated if key.column.repeated > 0.1}
        if repeated:
            return _decided(repeated, [key for key in repeated if key.is_clear])
    suspects = [key for key in keys if key.is_suspect]
    clear = [key for key in suspects if key.is_clear]
    return _decided(clear or suspects, clear) if suspects else _within_households(keys)


def _decided(keys: list["_Key"], clear: list["_Key"]) -> dict[str, bool]:
    """A person's number, name and e-mail address part the rows alike, and are no rivals."""
    best = max(clear, key=lambda key: (key.column.filled, key.column.serial), default=None)
    if best and best.column.filled > 0.9 and all(best.agrees(key) for key in keys):
        return {best.name: True}
    return {key.name: False for key in keys}


def _within_households(keys: list["_Key"]) -> dict[str, bool]:
    """A panel may number its households, and then the people within each."""
    homes = [key.column for key in keys if owner(key.name) in ("event", "key")]
    for home in homes:
        for place in (key.column for key in keys if owner(key.name) == "person"):
            if _distinct(home.codes, place.codes) < 0.9 * len(home.codes):
                return {home.name: False}
    return {}


def _distinct(one: Ints, other: Ints) -> int:
    return len(np.unique((one + 1) * (other.max() + 2) + other))


class _Column:
    """A source's column, with what its values suggest by themselves."""

    def __init__(self, name: str, held: SourceColumn) -> None:
        self.name, self.held, self.codes, self.numbers = name, held, held.codes, held.numbers
        self.sizes = np.bincount(self.codes[self.codes != NOBODY])
        self.sample = held.words[:: len(held.words) // 50 + 1]

    @property
    def filled(self) -> float:
        return float(self.sizes.sum() / len(self.codes))

    @property
    def repeated(self) -> float:
        """The share of its filled rows whose value an earlier row has."""
        return float(1 - len(self.sizes) / self.sizes.sum())

    @property
    def chance(self) -> float:
        """That two rows have the same value."""
        total = float(self.sizes.sum())
        return float(self.sizes @ (self.sizes - 1)) / max(total * (total - 1), 1)

    @property
    def serial(self) -> bool:
        """Whether its values are numbers, codes or e-mail addresses. Names and streets repeat by chance."""
        coded = sum(bool(re.search(r"[\d@]", word)) and not re.search(r"[^\W\d]{3} \D", word) for word in self.sample)
        return self.numbers is not None or coded > len(self.sample) / 2

    @property
    def could_be_key(self) -> bool:
        """Whether it holds neither fractions nor dates. A header that names a person leaves no doubt."""
        if owner(self.name) == "person":
            return len(self.sizes) > 2
        if self.numbers is not None:
            return np.array_equal(self.numbers, self.numbers.round(), equal_nan=True) and len(self.sizes) > 2
        measured = sum(bool(re.fullmatch(r"\W?-?[\d ,.]*\d[.,]\d+\W*|.*\d:\d\d.*", word)) for word in self.sample)
        return not self.held.dates and measured <= len(self.sample) / 2 and len(self.sizes) > 2

    @property
    def identifier(self) -> bool:
        """Whether it is a serial number that would be set aside."""
        if self.numbers is not None:
            return bool(numbers_aside(self.name, self.numbers))
        return self.serial and bool(
            words_aside(self.name, dict(zip(self.held.words, self.sizes.tolist(), strict=True)))
        )

    @cached_property
    def trait(self) -> str | None:
        sexes = len(self.sizes) == 2 and self.sample and {word.lower() for word in self.sample} <= _SEXES
        return "sex" if sexes else trait(self.name)


class _Key:
    """A column as the key of people, judged on pairs of rows that have the same value in it."""

    def __init__(self, column: _Column, columns: list[_Column]) -> None:
        self.name, self.column = column.name, column
        self._others = [other for other in columns if other is not column]

    @property
    def fits_header(self) -> bool:
        """A header such as "subject" or "person" may also head school subjects, or places in a household."""
        column = self.column
        if len(column.sizes) <= 30 and not (column.serial or column.identifier or self.traits.get("age")):
            return len(column.sizes) > 10 and header_words(self.name) != "subject" and not self.contradicted
        if owner(self.name) == "person" and column.serial and len(column.sizes) > 30:
            return True
        return not self.contradicted

    @property
    def is_clear(self) -> bool:
        column, kind = self.column, owner(self.name)
        if kind in ("person", "staff"):
            by_chance = not column.serial and column.repeated < 0.2 and not self.traits.get("age")
            return not by_chance and (len(column.sizes) > 10 or bool(self.traits.get("age")))
        if kind == "account":
            return len(column.sizes) >= _FEWEST
        shown = self.traits.get("age") or (kind == "key" and self.traits.get("sex"))
        return bool(shown) and (kind == "key" or (kind is None and column.identifier))

    @property
    def is_suspect(self) -> bool:
        """Whether, with no column named for a person, this one may be a person's."""
        column, kind = self.column, owner(self.name)
        if kind in ("account", "key") or (kind == "event" and column.serial):
            fewest = _FEWEST if kind == "event" else 5
            counts = kind == "event" and " " not in header_words(self.name) and column.repeated > 0.98
            return column.repeated > 0.02 and len(column.sizes) >= fewest and not (counts or self.contradicted)
        if len(column.sizes) < _FEWEST or column.repeated < 0.2 or column.sizes.max() > 0.25 * len(column.codes):
            return False
        if column.trait or is_measure(self.name) or self.contradicted:
            return False
        if kind == "thing":
            # A school class has one age, and so has a model of car.
            return len(self.traits) == 2
        return self._signs >= 2

    @property
    def contradicted(self) -> bool:
        """Whether the rows of one value differ in sex or in age as strangers do."""
        return False in self.traits.values()

    @cached_property
    def traits(self) -> dict[str, bool]:
        """For sex and for age, where the table tells: whether the rows of one value have the same."""
        found: dict[str, bool] = {}
        for other in self._others:
            if other.trait is None or other.chance > 0.9 or len((pairs := self._pairs_in(other))[0]) < 10:
                continue
            if other.trait == "sex":
                apart = float((pairs[0] != pairs[1]).mean()) / (1 - other.chance)
            else:
                # An age may rise between visits, but far less than it differs between people.
                present = other.codes[other.codes != NOBODY]
                apart = float(np.square(pairs[0] - pairs[1]).mean() / (2 * present.var()))
            if apart < 0.1 and not self._follows(other):
                found[other.trait] = True
            elif apart > 0.4:
                found.setdefault(other.trait, False)
        return found

    def agrees(self, other: "_Key") -> bool:
        """Whether both part the rows in nearly the same way."""
        both = (self.column.codes != NOBODY) & (other.column.codes != NOBODY)
        mine, theirs = self.column.codes[both], other.column.codes[both]
        return both.any() and _distinct(mine, theirs) <= 1.1 * min(len(np.unique(mine)), len(np.unique(theirs)))

    @property
    def _signs(self) -> int:
        """A sign that only people's keys give counts 2. One that a town or a code may give too counts 1."""
        column = self.column
        fixed, counters, varying = [], 0, 0
        for other in self._others:
            first, second = self._pairs_in(other)
            agree = float((first == second).mean()) if len(first) else other.chance
            varying += agree < 0.9
            # A birth date is the same in all of a person's rows, and a visit's number in no two of them.
            counters += agree == 0 and other.chance * len(first) > 15
            if agree >= 0.98 and other.chance < 0.8 and len(first) >= 20 and not self._follows(other):
                fixed.append(other)
        if not varying:
            return 0
        # A code fixes its group and the group's group, but a person's attributes do not fix each other.
        crossed = any(
            _distinct(one.codes, two.codes) > max(len(one.sizes), len(two.sizes)) + 2
            for one, two in combinations(fixed[:6], 2)
        )
        together = np.count_nonzero(np.diff(column.codes)) < 1.1 * len(column.sizes)
        even = column.sizes.var() < 0.2 * column.sizes.mean() - 0.2
        personal = self.traits.get("age") or (self.traits.get("sex") and column.serial)
        # Hours, weeks and steps of a scale are crossed with other columns too, so small numbers need more.
        top = np.inf if column.numbers is None or column.identifier else np.nanmax(column.numbers)
        if not (personal or header_words(self.name).endswith(" id")) and (top <= 100 or (top <= 366 and not fixed)):
            return 0
        return (
            2 * bool(counters or crossed or personal or column.identifier)
            + bool(fixed)
            + bool(together or even)
            + header_words(self.name).endswith(" id")
        )

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        rng, codes = np.random.default_rng(0), self.column.codes
        rows = rng.permutation(np.flatnonzero(codes != NOBODY))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        places = rng.permutation(np.flatnonzero(np.diff(codes[rows]) == 0))[:_MOST_PAIRS]
        return rows[places], rows[places + 1]

    def _pairs_in(self, other: _Column) -> tuple[Ints, Ints]:
        first, second = (other.codes[rows] for rows in self._pairs)
        known = (first != NOBODY) & (second != NOBODY)
        return first[known], second[known]

    def _follows(self, other: _Column) -> bool:
        """Whether the other column only bands or renames this one, as a decile does an income."""
        rows = self._pairs[0][np.argsort(self.column.codes[self._pairs[0]], kind="stable")]
        steps = np.diff(other.codes[rows][other.codes[rows] != NOBODY])
        return bool(np.count_nonzero(steps) < 2 * len(other.sizes) and min((steps > 0).sum(), (steps < 0).sum()) <= 1)
