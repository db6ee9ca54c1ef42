"""The steps that show a PET what one column of numbers cannot hold, and that keep a release to real codes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from pettk.api import PET, Budget, Column, Floats, Guarantee, Ints, Prepared, Sets, Step, Table
from pettk_kernels.codes import codes_in

_PLACES = 5
"""Under DP, how many of a cell's answers are kept."""


@dataclass(frozen=True)
class Split:
    """A column, and the columns that stand for it or beside it while the PET runs."""

    name: str
    parts: tuple[str, ...]
    answers: tuple[str, ...] = ()
    """The answer that each part says yes or no to. Without them, each part holds one of a cell's answers."""
    alone: tuple[str, ...] = ()
    """The answers that go with no other, such as "none of these", the commonest first."""


@dataclass(frozen=True)
class Splits:
    names: tuple[str, ...]
    answers: tuple[Split, ...]
    codes: tuple[Split, ...]
    draws: bool
    """Whether the rows are made up, so that a missing code or answer may be drawn at random."""


@dataclass(frozen=True, kw_only=True)
class Parts(Step):
    """Gives a PET each of a cell's several answers, and each code for missing, as a column, and joins them afterwards.

    Without DP, each answer that many people give is a column of yes and no. Under DP the answers must be found
    privately, so the columns hold a cell's first five answers. A quasi-identifier's cells stay whole.
    """

    name = "parts"
    default = True
    keeps_dp = True
    order = 5

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.publishes

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        whole = {name for rule in train.rules for name in rule.names}
        if guarantee.kind == "k-anonymity":
            whole |= {*train.identifying, train.sensitive}
        listing = [one.name for one in train.columns if one.separator and one.name not in whole]
        coded = [one.name for one in train.columns if len(one.missing_codes) > 1]
        if not (listing or coded):
            return Prepared(train)
        added: dict[Column, Floats] = {}
        values, answers, codes = train.values.copy(), [], []
        for name in coded:
            part, added[part] = _why_missing(train, name)
            cells = values[:, train.index(name)]
            cells[np.isnan(cells)] = np.nan
            codes.append(Split(name, (part.name,)))
        for name in listing:
            split, parts = (_by_place if guarantee.kind == "dp" else _by_answer)(train, train.index(name))
            added |= parts
            answers.append(split)
        values = np.column_stack([values, *added.values()]).astype(values.dtype)
        table = replace(train, columns=(*train.columns, *added), values=values)
        if train.quasi_identifiers is not None or train.sensitive in (*coded, *listing):
            known = [*train.identifying]
            known += [part for one in answers + codes if one.name in train.identifying for part in one.parts]
            table = replace(table, quasi_identifiers=tuple(name for name in known if name not in listing))
        table = table.select([name for name in table.names if name not in listing])
        table = replace(table, sensitive=None if train.sensitive in listing else train.sensitive)
        shapes = tuple(
            replace(one, categories=(), hierarchy=None, nullable=one.nullable or guarantee.kind == "dp")
            for one in train.columns
            if one.name in listing
        )
        return Prepared(table, state=(Splits(train.names, tuple(answers), tuple(codes), pet.synthesizes), shapes))

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        if prepared.state is None:
            return release
        from pettk_plugins.kinds.missing_codes import marked

        splits, shapes = prepared.state
        for split, column in zip(splits.answers, shapes, strict=True):
            parts = [_words(release, part) for part in split.parts]
            if splits.draws and not column.nullable and split.answers:
                parts = _answered(parts, rng)
            categories, codes = _joined(split, column.separator, parts or [[""] * len(release)])
            column = replace(column, categories=categories, nullable=column.nullable or bool(np.isnan(codes).any()))
            values = np.column_stack([release.values, codes]).astype(release.values.dtype)
            release = replace(release, columns=(*release.columns, column), values=values)
        values = release.values.copy()
        for split in splits.codes:
            column, cells = release.columns[release.index(split.name)], values[:, release.index(split.name)]
            place = {code or "(empty)": at for at, code in enumerate(column.missing_codes)}
            places, gaps = np.array([place.get(word, -1) for word in _words(release, split.parts[0])]), np.isnan(cells)
            if splits.draws and column.numeric and (places >= 0).any():
                places = np.where(places < 0, rng.choice(places[places >= 0], len(places)), places)
            cells[gaps] = marked(places[gaps])
        return replace(release, values=values).select(splits.names)

    def unfold(self, table: Table) -> Table:
        for name in [one.name for one in table.columns if len(one.missing_codes) > 1]:
            part, places = _why_missing(table, name)
            values = np.column_stack([table.values, places]).astype(table.values.dtype)
            table = replace(table, columns=(*table.columns, part), values=values)
            if (cells := table.generalized.get(name)) is not None:
                # A group that may be missing, and shows no code, may have any.
                any_code = cells.missing & np.isnan(places)
                holds = any_code[:, None] | (places[:, None] == np.arange(len(part.categories)))
                table = table.generalize({part.name: Sets(holds, np.isnan(places))})
        return table


def _why_missing(table: Table, name: str) -> tuple[Column, Floats]:
    """A column that says which code each missing cell of this one has."""
    from pettk_plugins.kinds.missing_codes import places_of

    column = table.columns[table.index(name)]
    places, words = (
        places_of(column, table.values[:, table.index(name)]),
        (code or "(empty)" for code in column.missing_codes),
    )
    part = Column(
        name=f"{name} (why missing)", kind="categorical", categories=tuple(words), nullable=True, declared=True
    )
    return part, np.where(places < 0, np.nan, places)


def _lists(table: Table, j: int) -> tuple[list[list[str]], Ints]:
    """The answers in each category, then none for a missing cell; and each row's place in that list."""
    from pettk_plugins.kinds.answers import answers_in

    column = table.columns[j]
    lists = [answers_in(word, column.separator or "") for word in column.categories]
    return [*lists, []], np.nan_to_num(table.values[:, j], nan=-1).astype(np.int64)


def _by_answer(table: Table, j: int) -> tuple[Split, dict[Column, Floats]]:
    (lists, rows), name = _lists(table, j), table.names[j]

    def many(held: Sequence[bool]) -> bool:
        return bool(table.holders(np.where(np.array(held)[rows], 0, -1), 1)[0] >= table.rare_below)

    given = {answer: [answer in one for one in lists] for answer in sorted({word for one in lists for word in one})}
    given = {answer: held for answer, held in given.items() if many(held)}
    # The source's order: an answer comes before those that it usually precedes.
    before: Counter[tuple[str, str]] = Counter()
    for one, count in zip(lists, np.bincount(rows % len(lists), minlength=len(lists)).tolist(), strict=True):
        before.update({(first, later): count for at, first in enumerate(one) for later in one[at + 1 :]})
    answers = sorted(given, key=lambda one: sum(before[other, one] > before[one, other] for other in given))
    alone = [one for one in answers if not many([one in held and len(held) > 1 for held in lists])]
    alone.sort(key=lambda one: -np.array(given[one])[rows].sum())
    parts = {
        Column(name=f"{name}: {one}", kind="categorical", categories=("no", "yes")): np.array(given[one], float)[rows]
        for one in answers
    }
    return Split(name, tuple(part.name for part in parts), tuple(answers), tuple(alone)), parts


def _by_place(table: Table, j: int) -> tuple[Split, dict[Column, Floats]]:
    (lists, rows), name, parts = _lists(table, j), table.names[j], {}
    answers = tuple(sorted({word for one in lists for word in one}))
    code = {answer: float(at) for at, answer in enumerate(answers)}
    for place in range(_PLACES):
        part = Column(name=f"{name} (answer {place + 1})", kind="categorical", categories=answers, nullable=True)
        parts[part] = np.array([code[one[place]] if place < len(one) else np.nan for one in lists])[rows]
    return Split(name, tuple(part.name for part in parts)), parts


def _words(table: Table, name: str) -> list[str]:
    """Each cell of a categorical column, or "" if it is missing or generalised."""
    words = np.array([*table.columns[table.index(name)].categories, ""], dtype=object)
    return words[np.nan_to_num(table.values[:, table.index(name)], nan=-1).astype(np.int64)].tolist()


def _answered(parts: list[list[str]], rng: Generator) -> list[list[str]]:
    """Where every real cell has an answer, a made-up one that has none gets one, as often as the others give it."""
    given = np.array(parts) == "yes"
    if given.any():
        silent = np.flatnonzero(~given.any(axis=0))
        given[rng.choice(len(given), len(silent), p=given.sum(axis=1) / given.sum()), silent] = True
    return np.where(given, "yes", "no").tolist()


def _joined(split: Split, separator: str, parts: list[list[str]]) -> tuple[tuple[str, ...], Floats]:
    def cell(row: tuple[str, ...]) -> str:
        if not split.answers:
            return separator.join(dict.fromkeys(filter(None, row)))
        given = [answer for answer, word in zip(split.answers, row, strict=True) if word == "yes"]
        return separator.join([answer for answer in given if answer not in split.alone] or given[:1])

    rows = list(zip(*parts, strict=True))
    cells = {row: cell(row) for row in set(rows)}
    categories = tuple(sorted(set(cells.values()) - {""}))
    code = {category: float(at) for at, category in enumerate(categories)}
    return categories, np.array([code.get(cells[row], np.nan) for row in rows])


@dataclass(frozen=True, kw_only=True)
class Codes(Step):
    """Keeps a synthesizer from inventing whole numbers that are codes: each becomes the nearest that many people hold.

    A column holds codes if its values recur, leave gaps between them, and have no long tail. Under DP the real values
    cannot be read, so make such a column categorical in a schema.
    """

    name = "codes"
    default = True
    order = 90

    def serves(self, pet: PET, guarantee: Guarantee) -> bool:
        return pet.synthesizes and guarantee.kind != "dp"

    def prepare(self, train: Table, pet: PET, guarantee: Guarantee, budget: Budget, rng: Generator) -> Prepared:
        return Prepared(train, state={name: held for j, name in enumerate(train.names) if (held := codes_in(train, j))})

    def finish(self, release: Table, prepared: Prepared, rng: Generator) -> Table:
        values = release.values.copy()
        for name, held in prepared.state.items():
            cells, codes = values[:, release.index(name)], np.array(held)
            present = ~np.isnan(cells)
            cells[present] = codes[np.searchsorted((codes[1:] + codes[:-1]) / 2, cells[present])]
        return replace(release, values=values)
