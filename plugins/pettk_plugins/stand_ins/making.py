"""The stand-ins of one column. They are made without sight of any row, so they can be dealt out in any order."""

import re
from collections.abc import Callable, Collection, Sequence

from faker import Faker
from numpy.random import Generator

from pettk_kernels.keys import fresh_keys, pattern_of, shape_of

_LENGTHS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 60, 80)
_TRIES = 20
_FEW_NAMES = 5000
"""Up to this many, first and last names alone leave any one full name under 1% likely to be drawn."""
_DOMAINS = ("example.com", "example.net", "example.org")
"""RFC 2606."""
_NETWORKS = ("192.0.2", "198.51.100", "203.0.113")
"""RFC 5737."""
_BRITISH = ("07700900", "02079460", "01134960", "01144960", "01174960", "01214960", "01314960", "01614960")
"""Ofcom's numbers for drama."""


class Maker:
    def __init__(self, examples: Sequence[str], real: Collection[str], count: int, fewest: int, rng: Generator) -> None:
        self._examples, self._real, self._count, self._fewest, self._rng = examples, real, count, fewest, rng
        self._faker = Faker("en_US", use_weighting=False)
        self._faker.seed_instance(int(rng.integers(2**63)))
        self._room = _room(examples, fewest)

    def make(self, sort: str) -> list[str]:
        faker, pick = self._faker, self._faker.random.choice
        if sort == "key":
            return fresh_keys(self._real, self._count, self._rng, fewest=self._fewest, examples=self._examples)
        # What names one person is drawn from so many that leaving the real ones out shows next to nothing.
        personal: dict[str, Callable[[], Callable[[], str]]] = {
            "email": lambda: lambda: f"{self._handle(self._room - 12)}@{pick(_DOMAINS)}",
            "url": lambda: lambda: f"https://{pick(_DOMAINS)}/{self._handle(self._room - 20)}",
            "user_name": lambda: lambda: self._handle(self._room),
            "phone": self._phones,
            "uuid": lambda: faker.uuid4,
            # No area from 900 is issued, and the tax numbers that start with 9 have groups from 50.
            "ssn": lambda: lambda: f"9{self._digits(2)}-{pick('01234')}{self._digits(1)}-{self._digits(4)}",
            "name": lambda: self._fitting(self._name),
            "street_address": lambda: self._fitting(lambda: f"{faker.building_number()} {faker.street_name()}"),
        }
        if sort in personal:
            return self._distinct(personal[sort]())
        # These are few, so the absence of one would show that a member has it. They ignore the real ones.
        postcode = pattern_of(self._examples, self._fewest) if sort == "postcode" else []
        shared: dict[str, Callable[[], str]] = {
            "postcode": lambda: "".join(map(pick, postcode)),
            "ip": lambda: f"{pick(_NETWORKS)}.{pick(range(1, 255))}",
            "date": lambda: f"{pick(range(1950, 2020))}-{pick(range(1, 13)):02}-{pick(range(1, 29)):02}",
            "state": self._fitting(faker.state_abbr if self._room < 8 else faker.state),
            "country": self._fitting(faker.country_code if self._room < 4 else faker.country),
            "text": self._fitting(lambda: faker.sentence(max(self._room // 10, 1))),
        }
        one = shared.get(sort) or self._fitting(getattr(faker, sort))
        return [one() for _ in range(self._count)]

    def _distinct(self, one: Callable[[], str]) -> list[str]:
        """No real value, and no value twice until a reserved range runs out."""
        taken, made, misses = set(map(_plain, self._real)), list[str](), 0
        while len(made) < self._count and misses < 1000:
            misses += 1
            if (plain := _plain(cell := one())) not in taken:
                taken.add(plain)
                made.append(cell)
                misses = 0
        made += [made[at % len(made)] if made else "" for at in range(self._count - len(made))]
        return made

    def _fitting(self, one: Callable[[], str]) -> Callable[[], str]:
        def fitting() -> str:
            cells = (one() for _ in range(_TRIES))
            return next((cell for cell in cells if len(cell) <= self._room), None) or one()[: self._room].strip()

        return fitting

    def _name(self) -> str:
        initial = [self._faker.random_uppercase_letter() + "."] if self._count > _FEW_NAMES else []
        return " ".join([self._faker.first_name(), *initial, self._faker.last_name()])

    def _handle(self, room: int) -> str:
        """A name and a number, which is long enough to keep them thinly spread."""
        digits = self._digits(max(len(str(self._count)) + 1, 3))
        name = self._faker.first_name()[0] + self._faker.last_name()
        return name.lower()[: max(room - len(digits), 1)] + digits

    def _digits(self, count: int) -> str:
        return f"{self._faker.random.randrange(10**count):0{count}}"

    def _phones(self) -> Callable[[], str]:
        """Numbers that are kept for fiction, punctuated as most are if they have as many digits."""
        random, shape = self._faker.random, shape_of(self._examples, self._fewest) or ""
        if shape.count("x") not in (10, 11):
            shape = "xxx-xxx-xxxx" if self._room >= 12 else "x" * 10
        # With no plus, before which a CSV file would need an apostrophe.
        form, long = re.sub("[{}+]", "", shape).replace("x", "{}"), shape.count("x") == 11
        if long and 2 * sum(cell.lstrip("(").startswith("0") for cell in self._examples) > len(self._examples):
            return lambda: form.format(*random.choice(_BRITISH), *self._digits(3))
        return lambda: form.format(*"1" * long, *f"{random.randrange(200, 1000)}55501{self._digits(2)}")


def _room(examples: Sequence[str], fewest: int) -> int:
    """A round length that several people's cells reach, so that stand-ins fit wherever the real cells do."""
    lengths = sorted(map(len, examples))
    return max(length for length in _LENGTHS if length <= lengths[-fewest]) if len(lengths) >= fewest else 24


def _plain(cell: str) -> str:
    return re.sub(r"\W", "", cell).casefold()
