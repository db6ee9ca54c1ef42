"""Stata's .dta files."""

import io
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pettk.api import Source
from pettk_plugins.formats.statistical import Writable

if TYPE_CHECKING:
    from pettk_plugins.formats.variables import Variable

_CODES = ["." + letter for letter in ("", *ascii_lowercase)]
_PLACES = {code: place for place, code in enumerate(_CODES)}
_TYPES = {
    65530: ("<i1", 101, 1),
    65529: ("<i2", 32741, 1),
    65528: ("<i4", 2147483621, 1),
    65527: ("<i4", 0x7F000000, 0x800),
    65526: ("<i8", 0x7FE0000000000000, 1 << 40),
}
"""By a storage type's number in the file: its width as an integer, the bits of ".", and the step on to ".a"."""
_LIMITS = {"int8": 100, "int16": 32740, "int32": 2147483620}


class Stata(Writable):
    """Stata's data files, with value labels, missing codes and dates."""

    name = "stata"
    title = "Stata"
    suffixes = writes = (".dta",)
    signatures = (b"<stata_dta>",)
    units = (("%-?t?d.*", "D"), ("%-?t[cC].*", "ms"), ("%-?tm.*", "M"), ("%-?tq.*", "3M"), ("%-?th.*", "6M"))
    clock = ("%-?t[cC][HhMmSsAaPp:._]*[Hh]:M[HhMmSsAaPp:._]*", "ms")
    shown: ClassVar = {"day": "%td", "moment": "%tc", "time": "%tcHH:MM:SS"}
    reserved = r"byte|double|float|if|in|int|long|str\d+|strL|using|with"
    longest_name, longest_label, longest_value_label, longest_string = 32, 80, 32_000, 2044

    def load(self, source: Source, **settings: Any) -> tuple[Any, Any]:
        import pyreadstat

        return pyreadstat.read_dta(source.stream, user_missing=True, **settings)

    def can_label(self, words: Sequence[str]) -> bool:
        return sum(len(word.encode()) + 1 for word in words) < self.longest_value_label

    def missing_code(self, variable: "Variable", stored: Any, declared: bool) -> Any:
        if stored in _CODES or not (declared or isinstance(stored, str)):
            return stored
        return next((code for code in _CODES[1:] if code not in (*variable.missing, *variable.said.codes)), None)

    def save(self, variables: dict[str, "Variable"], path: Path, file_label: str) -> None:
        """By pandas, which keeps storage types. pyreadstat mixes up the value labels of names such as q1 and q11."""
        import pandas as pd

        # pandas would rename a variable that is called `class`, so the names are filled in afterwards.
        named = {f"v{j}": one for j, one in enumerate(variables.values())}
        pd.DataFrame({name: _stored(one) for name, one in named.items()}).to_stata(
            content := io.BytesIO(),
            write_index=False,
            byteorder="<",
            version=118,
            data_label=file_label,
            variable_labels={name: one.said.label for name, one in named.items()},
            value_labels={name: labels for name, one in named.items() if (labels := _labels(one))},
        )
        path.write_bytes(_completed(bytearray(content.getbuffer()), variables))


def _stored(variable: "Variable") -> Any:
    """In the source's storage type if the numbers fit it. What is missing is 0 for now."""
    if variable.text:
        return variable.cells.fillna("").astype(object)
    numbers = variable.cells.mask(variable.cells.isin(_CODES)).astype("float64").fillna(0).to_numpy()
    dtype = variable.own.get("stored") or (variable.said.dtype or "").lower()
    if dtype in ("float", "float32") and not variable.shown:
        return numbers.astype("float32")
    if dtype not in ("double", "float64") and variable.decimals == 0 and not (numbers % 1).any():
        for whole in (dtype, "int32"):
            if whole in _LIMITS and np.abs(numbers).max(initial=0) <= _LIMITS[whole]:
                return numbers.astype(whole)
    return numbers


def _labels(variable: "Variable") -> dict[int, str]:
    """Only whole numbers and codes for missing can have one."""
    first = _TYPES[65528][1]
    return {
        first + _PLACES[code] if code in _CODES else int(code): label
        for code, label in variable.labels.items()
        if code in _CODES or (code == int(code) and abs(code) < first)
    }


def _completed(content: bytearray, variables: dict[str, "Variable"]) -> bytearray:
    """With what pandas cannot write: any name, display formats, and missing cells of every code and type."""
    starts = np.frombuffer(content, "<u8", 14, content.index(b"</timestamp></header><map>") + 26).tolist()

    def section(place: int, tag: str, dtype: Any, size: int) -> Any:
        return np.frombuffer(content, dtype, size, starts[place] + len(tag) + 2)

    count, rows = len(variables), len(next(iter(variables.values())).cells)
    types = section(2, "variable_types", "<u2", count).tolist()
    section(3, "varnames", "S129", count)[:] = [name.encode() for name in variables]
    formats = section(5, "formats", "S57", count)
    records = section(9, "data", [("", _TYPES[kind][0] if kind in _TYPES else f"S{kind}") for kind in types], rows)
    for j, (variable, kind) in enumerate(zip(variables.values(), types, strict=True)):
        if kind in _TYPES:
            formats[j] = (variable.shown or variable.own.get("shown") or formats[j].decode()).encode()
            places = variable.cells.astype(object).where(variable.cells.notna(), ".").map(_PLACES).to_numpy("float64")
            gaps, (_, first, step) = ~np.isnan(places), _TYPES[kind]
            records[f"f{j}"][gaps] = first + step * places[gaps].astype(np.int64)
    return content
