"""Whose each table's rows are: the tree of tables below the subject, and the tables that are nobody's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from pettk.api import InputError, Ints, listed
from pettk_plugins.databases.layout import Keys, Layout, Link, resolve, table_named

_FEW = 5
_MOSTLY = 0.8


@dataclass(frozen=True, eq=False)
class Side:
    """One source's tables, with its links followed."""

    tables: Mapping[str, Keys]
    targets: Mapping[Link, Ints]
    """For each row, the row that it links to, or -1."""

    @classmethod
    def of(cls, tables: Mapping[str, Keys], links: list[Link]) -> Self:
        return cls(tables, {link: resolve(link, tables[link.table], tables[link.parent]) for link in links})

    def size(self, name: str) -> int:
        return len(self.tables[name].raw)


@dataclass(frozen=True, eq=False)
class Tree:
    subject: str
    edges: dict[str, Link]
    """For each table below the subject, from the top, the link that makes its rows someone's.

    Mostly that is its own link, as from a visit to a patient. It can be a link to it, as from a client to an account.
    """

    def __contains__(self, name: str) -> bool:
        return name == self.subject or name in self.edges

    def above(self, name: str) -> str:
        link = self.edges[name]
        return link.parent if link.table == name else link.table

    def path(self, name: str) -> list[str]:
        """The table, and those above it up to the subject."""
        return [name] if name == self.subject else [name, *self.path(self.above(name))]

    def parents(self, side: Side, name: str) -> Ints:
        """For each row, the row above it, or -1."""
        link = self.edges[name]
        return side.targets[link] if link.table == name else _holders(side, link)


def climbed(parents: Mapping[str, Ints], path: list[str], top: str, rows: int) -> Ints:
    """For each row of the first table on the path, its row in the table `top`, or -1."""
    places = np.arange(rows)
    for name in path[: path.index(top)]:
        places = np.append(parents[name], -1)[places]
    return places


def _holders(side: Side, link: Link) -> Ints:
    """For each row that is linked to, the one among those linking to it whose it is.

    That is the one most like the rows that have theirs alone: an account's owner, not the second signatory.
    """
    targets, table = side.targets[link], side.tables[link.table]
    alone = np.append(np.bincount(targets[targets >= 0], minlength=side.size(link.parent)), 0)[targets] == 1
    likeness = np.zeros(len(targets))
    for name in table.raw.names if alone.any() and not alone.all() else ():
        codes, distinct = table.of((name,))
        if len(distinct) <= 10:
            own, every = (np.bincount(codes[rows] + 1, minlength=11) + 1 for rows in (alone, slice(None)))
            likeness += np.log(own / every)[codes + 1]
    order, holders = np.argsort(-likeness, kind="stable")[::-1], np.full(side.size(link.parent) + 1, -1)
    holders[targets[order]] = order
    return holders[:-1]


def choose_subject(layout: Layout, named: str | None, *, guess: bool) -> tuple[str, bool]:
    """The table of people, and whether that is sure."""
    names = list(layout.shapes)
    if named is not None:
        if layout.shapes[subject := table_named(named, names, "--subject")].public:
            raise InputError(f"table {subject!r} is the subject, so it cannot be public; choose one")
        return subject, True
    private = [name for name in layout.order if not layout.shapes[name].public]
    if not private:
        raise InputError("every table is declared public, so there is nothing to protect; take `public` off the people")
    ups = {
        name: [one.parent for one in layout.links(name) if one.parent in private and one.parent != name]
        for name in private
    }
    tops = [name for name in private if not ups[name]]
    # In a chain such as wards, patients, visits, any table but the last may hold the people.
    if len(tops) == 1 and all(ups[name] == tops for name in private if name not in tops):
        return tops[0], True
    if not guess:
        raise InputError(f"name the table whose rows are the people with --subject: one of {listed(private, 12)}")
    return max(private, key=lambda name: sum(name in parents for parents in ups.values())), False


def grow(layout: Layout, side: Side, subject: str) -> Tree:
    for link in layout.all_links:
        if layout.shapes[link.table].public and not layout.shapes[link.parent].public:
            raise InputError(
                f"table {link.table!r} is declared public, but its column {link.label!r} holds keys of "
                f"{link.parent!r}, which is not; declare both public, or neither"
            )
    tree, parents = Tree(subject, {}), dict[str, Ints]()
    while link_and_name := _next(layout, side, tree, parents):
        link, name = link_and_name
        tree.edges[name] = link
        parents[name] = tree.parents(side, name)
    return tree


def _next(layout: Layout, side: Side, tree: Tree, parents: Mapping[str, Ints]) -> tuple[Link, str] | None:
    left = [name for name in layout.order if name not in tree and not layout.shapes[name].public]
    for name in left:
        if links := [link for link in layout.links(name) if link.parent in tree]:
            return max(links, key=lambda one: ((side.targets[one] >= 0).sum(), len(tree.path(one.parent)))), name
    # A row that only a few people share, as a household does, is as personal as their own.
    for link in layout.all_links:
        if link.table in tree and link.parent in left:
            people = climbed(parents, tree.path(link.table), tree.subject, side.size(link.table))
            both = (people >= 0) & (side.targets[link] >= 0)
            sharing = np.bincount(np.unique(np.c_[side.targets[link], people][both], axis=0)[:, 0])
            used = np.count_nonzero(sharing)
            if used >= _MOSTLY * side.size(link.parent) and 0 < sharing.sum() < _FEW * used:
                return link, link.parent
    return None
