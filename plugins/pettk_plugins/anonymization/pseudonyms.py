"""Keyed pseudonyms for the keys, and one secret shift of each person's dates."""

import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import (
    ANY_TASK,
    Column,
    Deidentifier,
    Dial,
    Floats,
    Guarantee,
    Model,
    Origin,
    Release,
    Table,
    Written,
    fold,
    header_words,
    listed,
    param,
)
from pettk_plugins.anonymization.identifiers import CONTACTS, PERSON, kind_of

_PERSONAL = (
    "A pseudonymised table is still personal data: every row is a real person's, and whoever knows a few of their "
    "values, or has the key, can find it."
)
_MONTH = 365.25 / 12


@dataclass(frozen=True, kw_only=True)
class Pseudonymize(Deidentifier):
    """Replaces keys with keyed pseudonyms, and shifts each person's dates. The table is still personal data.

    A pseudonym is HMAC-SHA-256 of the key's text, so under one --key-file it is the same in every table and release.
    All of a person's dates move by one secret number of days, which keeps the intervals between them (Liu et al.
    2009). Names, contact details and free text are left out, and every other cell is released as it is.
    """

    name = "anonymize:pseudonymize"
    title = "replacing identifiers with pseudonyms"
    tasks = ANY_TASK
    keyed = links_rows = True
    dial = Dial("days", "higher", (7, 3650))
    effort = (0.002, 0.001)

    days: int = param(365, "The most days by which a person's dates move, either way.", at_least=1, at_most=36_500)

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        return Guarantee(caveats=(_PERSONAL,))

    def release(self, train: Table, rng: Generator) -> Release:
        _, firsts, whose = np.unique(train.persons, return_index=True, return_inverse=True)
        draws = (rng.random(len(firsts)) if train.secrets is None else train.secrets[firsts])[whose]
        # From -days to days, and never 0.
        shifts = np.floor(draws * 2 * self.days) - self.days
        shifts += shifts >= 0
        values, columns = train.values.astype(np.float64), list(train.columns)
        for j in _dates(train):
            values[:, j] = np.where(np.isnan(values[:, j]), values[:, j], _moved(values[:, j], shifts, columns[j]))
            columns[j] = replace(columns[j], declared=False)
        table = replace(train, columns=tuple(columns), values=values.astype(train.values.dtype), secrets=None)
        return Release(table.narrowed(), np.arange(len(train)))

    def secrets(self, origin: Origin) -> Floats | None:
        """From the person's key. A row without one goes by its own cells, so that two releases cannot be averaged."""
        table, draws = origin.table, np.full(len(origin.table), np.nan)
        if not _dates(table):
            return None
        if person := _person(origin):
            words, codes = origin.cells(person)
            draws = _uniform(origin.key, map(_key_text, words))[codes]
        rows = np.flatnonzero(np.isnan(draws))
        # By their text, since a category's code depends on the other rows.
        cells = [
            [column.categories[int(cell)] if column.categories and cell >= 0 else cell for cell in line]
            for column, line in zip(table.columns, table.values[rows].T.tolist(), strict=True)
        ]
        draws[rows] = _uniform(origin.key, (f"\0{one}" for one in zip(*cells, strict=True)))
        return draws

    def written(self, release: Release, origin: Origin) -> Written:
        table, keys, columns, cells = release.table, _keys(origin), [], []
        for name in keys:
            words, codes = origin.cells(name)
            made = [text and pseudonym(origin.key, text) for text in map(_key_text, words)]
            # In their own order, which shows nothing of the real keys'.
            shown, places = np.unique(np.array(["", *made], dtype=object), return_inverse=True)
            cells.append(np.where(places > 0, places - 1.0, np.nan)[1:][codes[release.sources]])
            nullable = bool(np.isnan(cells[-1]).any())
            columns.append(Column(name=name, kind="categorical", categories=tuple(shown[1:]), nullable=nullable))
        dates, person = [table.names[j] for j in _dates(table)], _person(origin)
        note = [_PERSONAL]
        if keys:
            note.append(f"The keys in {listed(list(map(repr, keys)), most=None)} are pseudonyms.")
        if dates:
            note.append(
                f"The dates in {listed(list(map(repr, dates)), most=None)} were moved by up to {self.days} days, by "
                f"the same number {f'for each {person!r}' if person else 'within a row'}. Intervals between them are "
                "true; weekdays and seasons are not."
            )
        idle = "no column is a key or a date, so each row is released as it is; a schema can declare an identifier"
        return Written(
            replace(table, columns=(*table.columns, *columns), values=np.column_stack([table.values, *cells])),
            {"pseudonyms": keys, "shifted_dates": dates, "shifted_by": person if dates else None, "note": note},
            () if keys or dates else (idle,),
        )


def pseudonym(key: bytes, text: str) -> str:
    """128 bits, after a letter so that no program reads it as a number."""
    return "p" + hmac.digest(key, b"pseudonym\0" + text.encode(), "sha256")[:16].hex()


def _uniform(key: bytes, texts: Iterable[str]) -> Floats:
    """For each text, a number from 0 to under 1 that no pseudonym tells of; NaN for an empty one."""
    digests = (text and hmac.digest(key, b"shift\0" + text.encode(), "sha256") for text in texts)
    return np.array([int.from_bytes(digest[:6]) / 2**48 if digest else np.nan for digest in digests])


def _key_text(word: str) -> str:
    """The same for 17 and 17.0, as a column with a gap is often written. Empty for a missing key."""
    from pettk.api.cells import OBVIOUS_MISSING

    return "" if fold(word) in OBVIOUS_MISSING else re.sub(r"^(-?\d+)\.0+$", r"\1", word)


def _keys(origin: Origin) -> list[str]:
    """The column of people, and the identifiers that are not there to name or reach someone."""
    return [
        name
        for name, why in origin.set_aside.items()
        if name == origin.table.person
        or (why == "identifier" and not ((kind := kind_of(name)) and kind.letter in CONTACTS))
    ]


def _person(origin: Origin) -> str | None:
    """The key that dates move by: the column of people, or else the first key that is headed like a person's."""
    keys = _keys(origin)
    headed = (name for name in keys if re.search(rf"\b(?:{PERSON})s?(?:id)?\b|^mrn$", header_words(name)))
    return origin.table.person or next(headed, next(iter(keys), None))


def _dates(table: Table) -> list[int]:
    """A time of day with no date stays as it is."""
    forms = (column.date_format for column in table.columns)
    return [j for j, form in enumerate(forms) if form and not form.startswith(("%H", "%I"))]


def _moved(days: Floats, shifts: Floats, column: Column) -> Floats:
    """A column of months moves by whole months, which keeps its intervals too."""
    if re.search(r"%-?[dejF]", column.date_format or ""):
        return days + shifts
    months = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    steps = (np.sign(shifts) * np.ceil(np.abs(shifts) / _MONTH)).astype(np.int64)
    return (months + steps).astype("datetime64[D]").astype(np.float64)
