"""A release's columns as the variables of a Stata or SPSS file: codes, labels, and codes for missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from pettk.api import Column, Description
from pettk.api.cells import as_number, coder


@dataclass(kw_only=True)
class Variable:
    cells: pd.Series
    """Numbers, among which may be codes such as ".a"; or, if it is `text`, strings."""
    said: Description
    own: Mapping[str, Any]
    """What a source in this very format said, where that still fits the cells."""
    text: bool = False
    labels: dict[Any, str] = field(default_factory=dict)
    missing: list[Any] = field(default_factory=list)
    shown: str | None = None
    """The display format of dates and times."""
    decimals: int | None = 0
    categorical: bool = False


class Package(Protocol):
    """What Stata and SPSS do in their own ways. `Writable` describes each."""

    name: ClassVar[str]
    epoch: ClassVar[str]
    clock: ClassVar[tuple[str, str]]
    shown: ClassVar[dict[str, str]]
    labels_text: ClassVar[bool]

    def is_clock(self, shown: str) -> bool: ...
    def unit_of(self, shown: str) -> Any: ...
    def can_label(self, words: Sequence[str]) -> bool: ...
    def missing_code(self, variable: Variable, stored: Any, declared: bool) -> Any: ...


def variable_of(
    package: Package, cells: pd.Series, words: pd.Series, column: Column | None, said: Description
) -> Variable:
    """`words` are the `cells` as text. A generalised column has no `column`."""
    own = said.native.get(package.name, {})
    if column is None or said.dtype == "text" or said.key:
        return Variable(cells=words, said=said, own=own if column else {}, text=True)
    variable = Variable(cells=cells, said=said, own=own, decimals=column.decimals if column.numeric else 0)
    gaps = words.where(words.isin([*filter(None, column.missing_codes)]))
    if not column.numeric:
        _code(package, variable, column, words.mask(gaps.notna()))
    elif column.date_format or column.duration:
        variable.cells, variable.shown = _counts(package, cells.mask(gaps.notna()), column, own.get("shown"))
    else:
        variable.cells = pd.to_numeric(cells.mask(gaps.notna())).astype("float64")
        variable.labels = {said.codes[word]: said.labels[word] for word in said.labels if word not in said.missing}
    for word in filter(None, column.missing_codes):
        stored = said.codes.get(word, word if np.isnan(as_number(word)) else as_number(word))
        if (code := stored if variable.text else package.missing_code(variable, stored, word in said.missing)) is None:
            continue
        variable.cells = variable.cells.astype(object).mask(gaps == word, code)
        variable.missing.append(code)
        if label := said.labels.get(word, word if code != stored else None):
            variable.labels[code] = label
    return variable


def _code(package: Package, variable: Variable, column: Column, words: pd.Series) -> None:
    """Give each category the source's code and label. Text with no code gets one, unless it is too long for a label."""
    said, present = variable.said, set(words.dropna())
    known = [word for word in said.codes if word not in said.missing]
    place = coder(known)
    source = {word: known[int(place(word))] for word in column.categories if place(word) >= 0}
    # With no codebook, only what the release holds is listed.
    listed = [word for word in column.categories if word in present or word in source]
    listed.sort(key=lambda word: place(word) % (len(known) + 1))
    codes = {word: said.codes[source[word]] for word in source} if said.labels else {}
    variable.categorical, variable.text = True, any(isinstance(code, str) for code in codes.values())
    if variable.text and not package.labels_text:
        codes, variable.text = {}, False
    if codes or all(word == f"{as_number(word):.15g}" for word in listed):
        variable.labels = {said.codes[word]: said.labels[word] for word in known if word in said.labels and codes}
        codes |= {word: as_number(word) for word in listed if word not in codes and not np.isnan(as_number(word))}
    elif not package.can_label(listed):
        variable.cells, variable.text = words, True
        return
    taken = {*codes.values(), *said.codes.values()} if codes else set()
    fresh = (code for code in count() if code not in taken)
    for word in listed:
        if word not in codes:
            codes[word] = word if variable.text else next(fresh)
            variable.labels[codes[word]] = word
    variable.cells = words.map(codes).astype(object if variable.text else "float64")
    variable.decimals = 0 if variable.text or not (variable.cells % 1 > 0).any() else None


def _counts(package: Package, cells: pd.Series, column: Column, own: str | None) -> tuple[pd.Series, str]:
    """Dates, times or durations as the package counts them, and the display format that says what they are."""
    form = column.date_format or ""
    if column.duration or form.startswith(("%H", "%I")):
        spans = pd.to_timedelta(cells if column.duration else cells.map(str, na_action="ignore"))
        shown = own if own and package.is_clock(own) else package.shown["time"]
        return spans / pd.Timedelta(1, package.clock[1]), shown
    moments = pd.to_datetime(cells.map(pd.Timestamp, na_action="ignore") if cells.dtype == object else cells, utc=True)
    values, usual = moments.to_numpy("datetime64[ms]"), package.shown["moment" if "%M" in form else "day"]
    for shown in filter(None, (own, usual)):
        if (unit := package.unit_of(shown)) is None:
            continue
        step: Any = "ms" if unit == "s" else unit
        whole = values.astype(f"datetime64[{step}]")
        # A day in the middle of a quarter does not fit a column of quarters.
        if shown == usual or "%d" not in form or np.array_equal(whole.astype(values.dtype), values, equal_nan=True):
            counts = (whole - np.datetime64(package.epoch, step)) / np.timedelta64(1, step)
            return pd.Series(counts / 1000 if unit == "s" else counts), shown
    raise AssertionError("the usual display format is not one of dates")
