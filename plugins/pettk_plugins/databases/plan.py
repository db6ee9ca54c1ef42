"""What becomes of each key and link in a copy. Only the links of the tree reach a PET as links."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pettk.api import Ints
from pettk.api.cells import read_date
from pettk_plugins.databases.layout import Layout, Link, Names
from pettk_plugins.databases.ownership import Side, Tree, climbed

REFERENCES = "(links to it)"
"""A column that a PET sees: how many rows link to a row without being its holder."""


def filled(link: Link) -> str:
    """A column that a PET sees, where a link can be empty."""
    return f"{link.label} (filled)"


@dataclass(frozen=True, eq=False)
class Plan:
    layout: Layout
    tree: Tree
    real: Side

    def public(self, name: str) -> bool:
        return self.layout.shapes[name].public

    @cached_property
    def shared(self) -> list[str]:
        """The tables that are neither anyone's nor public."""
        return [name for name in self.layout.order if name not in self.tree and not self.public(name)]

    @cached_property
    def parents(self) -> Mapping[str, Ints]:
        return {name: self.tree.parents(self.real, name) for name in self.tree.edges}

    def drawn(self, name: str) -> list[Link]:
        """The table's links but for the one to the row that it belongs to."""
        return [link for link in self.layout.links(name) if self.tree.edges.get(name) != link]

    def within(self, link: Link) -> str | None:
        """The lowest table under one of whose rows both ends of a link lie: a test and its visit are one patient's."""
        tree = self.tree
        if link.table not in tree or link.parent not in tree or tree.edges.get(link.parent) == link:
            return None
        own, other, targets = tree.path(link.table), tree.path(link.parent), self.real.targets[link]
        for top in (name for name in own[1:] if name in other):
            here, there = (climbed(self.parents, path, top, self.real.size(path[0])) for path in (own, other))
            if (rows := (targets >= 0) & (here >= 0)).any() and (here[rows] == there[targets[rows]]).mean() >= 0.9:
                return top
        return None

    def counted_links(self, name: str) -> list[Link]:
        """The links to this table that are dealt out by its `REFERENCES`."""
        links = (link for link in self.layout.all_links if link.parent == name != link.table)
        return [link for link in links if link in self.drawn(link.table) and self.within(link) is None]

    def unique(self, name: str) -> list[Names]:
        shape, wanted = self.layout.shapes[name], (link.to for link in self.layout.all_links if link.parent == name)
        return [names for names in dict.fromkeys((shape.key or (), *wanted, *shape.unique)) if names]

    def serials(self, name: str) -> dict[str, Names]:
        """The columns that only tell rows apart, each with those within which it counts up; a fresh key has none."""
        table, shape = self.real.tables[name], self.layout.shapes[name]
        linking, found = {column for link in self.layout.links(name) for column in link.columns}, dict[str, Names]()
        wanted = {shape.key, *(link.to for link in self.layout.all_links if link.parent == name)}
        for names in self.unique(name):
            free = [column for column in names if column not in linking]
            if not free or (last := free[-1]) == shape.time or (names not in wanted and len(names) > 1):
                continue
            codes, words = table.of((last,))
            others = tuple(column for column in names if column != last)
            if words and all(not word.isdecimal() and read_date(word, "dmy") for word in words[:20]):
                continue
            if not others or len(free) == len(names) or table.unique((last,)):
                found[last] = ()
            elif all(map(str.isdecimal, words)):
                groups, numbers = table.of(others)[0] + 1, np.array([*map(float, words), 0])[codes]
                most = np.zeros(groups.max(initial=0) + 1)
                np.maximum.at(most, groups, numbers)
                if (most[groups] == np.bincount(groups)[groups]).mean() >= 0.9:
                    found[last] = others
        return found

    def examples(self, name: str, column: str) -> list[str]:
        """One filled cell of each person, so that nobody's many rows shape a pattern."""
        (codes, words), size = self.real.tables[name].of((column,)), self.real.size(name)
        path = self.tree.path(name) if name in self.tree else [name]
        people = climbed(self.parents, path, path[-1], size)[codes >= 0]
        return [words[code] for code in codes[codes >= 0][np.unique(people, return_index=True)[1]]]

    def keys(self, name: str) -> set[str]:
        """The columns that no PET sees."""
        return {*self.serials(name), *(column for link in self.layout.links(name) for column in link.columns)}
