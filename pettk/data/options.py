"""What the user may say about a table. Importing this loads no heavy library."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pettk.base.errors import InputError
from pettk.base.options import Options, option
from pettk.base.parameters import text


def _name(value: Any) -> str:
    return text(value).strip()


def _schema(value: Any) -> str | Mapping[str, Any]:
    return value if isinstance(value, Mapping) else os.fspath(value)


def words(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        value = [word.replace("\0", ",") for word in value.replace(r"\,", "\0").split(",")]
    elif isinstance(value, int | float):
        value = [value]
    return tuple(dict.fromkeys(word for item in value if (word := _name(item))))


def _formulas(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(dict.fromkeys(map(_name, items)))


def _bins(value: Any) -> int | tuple[float, ...]:
    """A count of classes, or rising cut points. One cut is told from a count by its decimal point."""
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    if isinstance(value, int) and value >= 2:
        return value
    with suppress(TypeError, ValueError):
        cuts = () if isinstance(value, int) else tuple(map(float, words(value)))
        if cuts and cuts == tuple(sorted(set(cuts))) and all(map(math.isfinite, cuts)):
            return cuts
    raise ValueError("give a number of classes, such as 3, or rising cuts, such as 18,65 or 50.0")


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    """How to read the table. pettk works out how a file is written; say so only where it cannot tell."""

    target: str | None = option(None, "COLUMN", "the column to predict, if there is one", read=_name)
    task: Literal["classification", "regression"] | None = option(
        None, "classification|regression", "whether the target holds classes or numbers (default: as it looks)"
    )
    classes: Sequence[str] | None = option(
        None, "A,B", "every class that the target can have, as you know them without the rows", read=words
    )
    schema: str | Mapping[str, Any] | None = option(
        None, "FILE", "a schema, as `pettk inspect --write-schema` writes it", read=_schema
    )
    quasi_identifiers: Sequence[str] | None = option(
        None, "A,B", "the columns that an outsider may know (default: all features)", read=words
    )
    sensitive: str | None = option(None, "COLUMN", "the column whose value must not be inferred", read=_name)
    group: str | None = option(None, "COLUMN", "the column that says whose row it is", read=_name)
    no_group: bool = option(False, "", "each row is a person of its own, whatever the columns suggest")
    time: str | None = option(None, "COLUMN", "the column that puts a person's rows in order", read=_name)
    subject: str | None = option(None, "TABLE", "among linked tables, the one whose rows are the people", read=_name)
    weight: str | None = option(None, "COLUMN", "the sampling weight: how many people a row stands for", read=_name)
    analyses: Sequence[str] | None = option(
        None, "FORMULA...", "a regression that a synthetic table must keep, as in 'y ~ age + sex'", read=_formulas
    )
    drop: Sequence[str] | None = option(None, "A,B", "columns to set aside", read=words)
    keep: Sequence[str] | None = option(None, "A,B", "columns to use though they look like identifiers", read=words)
    bins: int | Sequence[float] | None = option(
        None, "N|A,B", "make classes of a numeric target: N of equal size, or cut at A,B (or at A.0)", read=_bins
    )
    rare_below: int = option(5, "N", "blank a category that fewer people hold before publishing", at_least=1)
    sheet: str | None = option(None, "NAME", "the Excel sheet (default: the one that has the target)", read=_name)
    header: int | None = option(None, "LINE", "the line that holds the column names; 0 if none does", at_least=0)
    encoding: str | None = option(None, "NAME", "such as utf-8 or cp1252")
    delimiter: str | None = option(None, "CHARACTER", "such as ; or tab")
    decimal: Literal[".", ","] | None = option(None, "MARK", "the decimal mark, . or ,")
    date_order: Literal["dmy", "mdy"] | None = option(None, "dmy|mdy", "whether 01/02/2024 has the day first")
    missing: Sequence[str] | None = option(None, "A,B", "how a missing value is spelt, if not as usual", read=words)
    max_megabytes: int = option(4096, "N", "the limit on the size of the file, once unpacked", at_least=1)
    max_rows: int = option(10_000_000, "N", "the limit on rows", at_least=1)
    max_columns: int = option(5000, "N", "the limit on columns", at_least=1)
    max_categories: int = option(2000, "N", "the limit on categories in a column, or on classes", at_least=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.no_group and self.group is not None:
            raise InputError(f"--no-group and the group {self.group!r} contradict each other; give one of them")
        if self.classes is not None and (self.bins is not None or self.task == "regression"):
            raise InputError("--classes lists the labels that the target holds; leave out --bins and --task regression")
        if self.classes is not None and len(self.classes) < 2:
            raise InputError("--classes lists every class of the target, so at least two, as in --classes no,yes")
