"""Tables to the matrices that models learn from."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from pettk.base.arrays import Bools, Floats
from pettk.base.coarse import coarse_columns, coarse_scaling, held_missing
from pettk.base.table import UNKNOWN, Column, Sets, Table


class Operators(Protocol):
    """What the core's own predictors need of a `pettk.api.Graph`."""

    def op(self, operator: str, *inputs: Any, **attributes: Any) -> str: ...
    def cast(self, value: str, dtype: Any) -> str: ...
    def estimator(self, fitted: Any, features: str) -> str: ...


@dataclass(frozen=True, eq=False)
class Encoder:
    """Numbers are scaled, categories one-hot, intervals their midpoints and sets averaged one-hots.

    The output has the numeric columns first, then a 0/1 flag for each of them that may be missing, then a block for
    each categorical column, in which "missing" is a last category. An unknown category is a block of zeros.
    """

    columns: tuple[Column, ...]
    centre: Floats
    scale: Floats
    nullable: Bools
    bounded: bool
    hidden: tuple[str, ...] = ()
    """Columns that were one generalised cell, such as `*`, in every row. A model has learnt nothing of them, so
    real values there would only be noise to it: they encode as zeros."""
    limit: float = 1e6
    """Unless `bounded`, scaled numbers are clipped to this size, in either direction."""

    @classmethod
    def fit(cls, table: Table, rng: Generator | None = None) -> "Encoder":
        """Standardise roughly, and impute by the centre. It keeps no exact statistic, and no category that few hold.

        With `rng`, the centres and scales get noise before they are rounded, and so tell less still. This reads the
        rows, so a DP learner must use `from_domain`.
        """
        table = table.features
        centre, scale, limit = coarse_scaling(table.values[:, table.numeric], table.people, table.rare_below, rng)
        columns = coarse_columns(table, (centre, scale))
        nullable = held_missing(table) | np.array([not (one.numeric or one.categories) for one in columns], dtype=bool)
        hidden = tuple(
            name
            for name, cells in table.generalized.items()
            if all((part == part[:1]).all() for part in vars(cells).values())
        )
        return cls(columns, centre, np.where(scale > 0, scale, 1.0), nullable, False, hidden, limit)

    @classmethod
    def from_domain(cls, columns: tuple[Column, ...]) -> "Encoder":
        """Clip numbers to their bounds and scale them to [-1, 1], with missing ones at 0. This reads no row.

        `columns` are those of `table.features`.
        """
        low, high = np.array([column.bounds for column in columns if column.numeric]).reshape(-1, 2).T
        nullable = np.array([column.nullable for column in columns], dtype=bool)
        return cls(columns, (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0), nullable, bounded=True)

    @property
    def width(self) -> int:
        """The number of output columns."""
        return sum(1 if column.numeric else len(column.categories) for column in self.columns) + int(
            self.nullable.sum()
        )

    @property
    def blocks(self) -> dict[str, slice]:
        """Where each categorical column's one-hot lies in the output."""
        start = sum(1 + int(flag) for column, flag in zip(self.columns, self.nullable, strict=True) if column.numeric)
        blocks = {}
        for column, flag in zip(self.columns, self.nullable, strict=True):
            if not column.numeric:
                blocks[column.name] = slice(start, start := start + len(column.categories) + int(flag))
        return blocks

    def transform(self, table: Table) -> Floats:
        """Rows x `width`, float32 and finite. `table` may list other categories than the one that this was made on."""
        table = table.features.recoded(self.columns)
        numeric = table.numeric
        encoded = np.zeros((len(table), self.width), dtype=np.float32)
        numbers = table.values[:, numeric]
        missing = np.isnan(numbers)
        numbers -= self.centre.astype(numbers.dtype)
        numbers /= self.scale.astype(numbers.dtype)
        hidden = np.array([name in self.hidden for name in table.names], dtype=bool)[numeric]
        numbers[missing | hidden] = 0
        missing[:, hidden] = False
        limit = 1.0 if self.bounded else self.limit
        count = numbers.shape[1]
        encoded[:, :count] = np.clip(numbers, -limit, limit, out=numbers)
        flags = missing[:, self.nullable[numeric]]
        encoded[:, count : count + flags.shape[1]] = flags
        for name, block in self.blocks.items():
            if name not in self.hidden:
                self._one_hot(table, table.index(name), encoded[:, block])
        return encoded

    def onnx(self, graph: Operators) -> str:
        """`transform` in `graph`, as doubles. A missing number is NaN, and a missing category is ""."""
        parts = []
        if numeric := [column.name for column in self.columns if column.numeric]:
            numbers = graph.op("Concat", *(graph.op("Unsqueeze", name, [1]) for name in numeric), axis=1)
            shown = np.array([name not in self.hidden for name in numeric])
            present = graph.op("Less", graph.op("Abs", numbers), np.inf)
            scaled = graph.op("Div", graph.op("Sub", numbers, self.centre), self.scale)
            limit = 1.0 if self.bounded else self.limit
            clipped = graph.op("Clip", graph.op("Where", graph.op("And", present, shown), scaled, 0.0), -limit, limit)
            # Rounded as `transform` rounds, so that a value beside a tree's cut falls on the same side.
            parts.append(graph.cast(graph.cast(clipped, np.float32), np.float64))
            if len(flagged := np.flatnonzero(self.nullable[[column.numeric for column in self.columns]])):
                missing = graph.cast(graph.op("And", graph.op("Not", present), shown), np.float64)
                parts.append(graph.op("Gather", missing, flagged, axis=1))
        for column, nullable in zip(self.columns, self.nullable, strict=True):
            if not column.numeric:
                words = [*column.categories, ""]
                places = [UNKNOWN] * len(words) if column.name in self.hidden else list(range(len(words)))
                lookup = {"keys_strings": words, "values_int64s": places, "default_int64": UNKNOWN}
                codes = graph.op("Unsqueeze", graph.op("LabelEncoder", column.name, domain="ai.onnx.ml", **lookup), [1])
                parts.append(graph.cast(graph.op("Equal", codes, np.arange(len(words) - 1 + nullable)), np.float64))
        return graph.op("Concat", *parts, axis=1)

    def _one_hot(self, table: Table, j: int, block: Floats) -> None:
        size = len(self.columns[j].categories)
        if isinstance(cells := table.generalized.get(self.columns[j].name), Sets):
            block[:, :size] = cells.holds
            block[:, size:] = cells.missing[:, None]
            block /= np.maximum(block.sum(axis=1, keepdims=True), 1)
            return
        codes = table.values[:, j]
        known = np.flatnonzero(codes >= 0)
        block[known, codes[known].astype(np.int64)] = 1
        block[:, size:] = np.isnan(codes)[:, None]


@dataclass(frozen=True)
class TargetScale:
    """A regression's target in units that suit a learner, and the learner's outputs back in the target's units."""

    centre: float
    scale: float
    limit: float
    """Scaled values are clipped to this size, in either direction."""

    @classmethod
    def fit(cls, table: Table, rng: Generator | None = None) -> "TargetScale":
        """Standardise roughly, as `Encoder.fit` does. This reads the rows, so a DP learner must use `from_domain`."""
        centre, scale, limit = coarse_scaling(table.truth[:, None], table.people, table.rare_below, rng)
        return cls(float(centre[0]), float(scale[0]), limit)

    @classmethod
    def of(cls, truth: Floats) -> "TargetScale":
        """As `fit`, from the target's values alone."""
        centre, scale, limit = coarse_scaling(truth[:, None], None, Table.rare_below)
        return cls(float(centre[0]), float(scale[0]), limit)

    @classmethod
    def from_domain(cls, table: Table) -> "TargetScale":
        """Clip to the target's bounds and scale to [-1, 1]. This reads no row."""
        low, high = table.columns[table.index(table.target)].bounds
        return cls((low + high) / 2, (high - low) / 2, 1.0)

    def transform(self, table: Table) -> Floats:
        """Each row's target, scaled and finite."""
        scaled = (table.truth.astype(np.float64) - self.centre) / (self.scale or 1.0)
        return np.clip(np.nan_to_num(scaled), -self.limit, self.limit)

    def restore(self, outputs: Floats) -> Floats:
        """Scaled predictions in the target's units."""
        return np.clip(outputs, -self.limit, self.limit, dtype=np.float64) * self.scale + self.centre

    def onnx(self, graph: Operators, outputs: str) -> str:
        """`restore` in `graph`."""
        return graph.op(
            "Add", graph.op("Mul", graph.op("Clip", outputs, -self.limit, self.limit), self.scale), self.centre
        )
