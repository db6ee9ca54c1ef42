"""What the core asks of the plugin that knows the kinds of column: how raw cells become numbers and codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from pettk.base import Column, Floats, Intervals, Ints, Sets, Table
from pettk.base.format import Description
from pettk.components.registry import registry
from pettk.data.options import TableOptions
from pettk.data.raw import Cells, Raw
from pettk.data.schema import Declaration
from pettk.data.spelling.categories import coder


@dataclass(frozen=True, eq=False)
class Feature:
    """A column that has been read, with its decimal mark and with what stands before and after each number."""

    column: Column
    values: Floats
    mark: str | None = None
    affixes: tuple[str, str] = ("", "")
    cells: Intervals | Sets | None = None
    """In a release, the cells that are generalised."""
    description: Description = field(default_factory=Description)


@dataclass(frozen=True, eq=False)
class Target:
    classes: tuple[str, ...]
    codes: Floats
    """NaN where a row has no label."""
    cuts: tuple[float, ...] | None = None
    numbers: Feature | None = None
    """A regression's target. All its rows are of one class."""
    declared: bool = True
    """Whether the classes are known without the rows."""
    description: Description = field(default_factory=Description)


@dataclass(frozen=True, kw_only=True)
class Style:
    """How the source was written, so that a release can be written alike."""

    order: tuple[str, ...] = ()
    delimiter: str | None = None
    mark: str = "."
    affixes: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    descriptions: Mapping[str, Description] = field(default_factory=dict, repr=False)

    def within(self, release: Table) -> "Style":
        """With only the codes and labels that this release lists, or that are public. A codebook can show a row."""
        listed = {column.name: (*column.categories, *column.missing_codes) for column in release.columns}
        descriptions = {}
        for name, said in self.descriptions.items():
            code = coder([*listed.get(name, release.classes * (name == release.target)), *said.public])
            descriptions[name] = replace(
                said,
                codes={word: stored for word, stored in said.codes.items() if code(word) >= 0},
                labels={word: label for word, label in said.labels.items() if code(word) >= 0},
                missing=tuple(word for word in said.missing if code(word) >= 0),
            )
        return replace(self, descriptions=descriptions)


class Reader(Protocol):
    """Reads the columns of one source. No few people may decide a column's kind or format."""

    warnings: list[str]

    def feature(self, name: str, cells: Cells, declared: Declaration, keep: bool) -> Feature | str:
        """The feature, or why the column is set aside. With `keep`, or a declared kind, it is never set aside."""

    def target(self, name: str, cells: Cells, declared: Declaration, keep: bool) -> Target:
        """The classes, or the numbers of a regression."""

    def like(self, column: Column, cells: Cells) -> Floats:
        """New cells under a known column, for rows to predict. A category that it does not list is `UNKNOWN`."""

    def released(self, column: Column, cells: Cells) -> Feature:
        """A column of a release that any tool made. Categories that only it has come after those of `column`."""


def reader_of(raw: Raw, options: TableOptions, people: Ints | None = None) -> Reader:
    return registry().ask("pettk_reader", raw=raw, options=options, people=people)


def bin_codes(values: Floats, cuts: tuple[float, ...]) -> Floats:
    return np.where(np.isnan(values), np.nan, np.searchsorted(cuts, values, side="right"))
