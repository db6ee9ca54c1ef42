"""Weka's ARFF, dense or sparse. SciPy's reader takes neither strings nor sparse rows, which OpenML's files have."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from pettk.base import InputError
from pettk.data.formats.text import Text
from pettk.data.limits import check_shape
from pettk.data.options import TableOptions
from pettk.data.raw import Raw, Words, counted, distinct_names

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[a-z]+)", re.I)
_VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%]*+)\s*+(,|%.*|$)""")
_NUMERIC = ("numeric", "real", "integer")


@dataclass
class _Attribute:
    name: str
    kind: str
    zero: str
    """What a sparse row means by leaving it out."""
    cells: list[str] = field(default_factory=list)

    def words(self) -> Words:
        words = replace(Words.of_text(self.cells), nominal=self.kind == "nominal")
        if self.kind not in _NUMERIC:
            return words
        numbers = [word for word in words.words if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", word)]
        return replace(words, typed={word: float(word) for word in numbers})


def read_arff(text: Text, options: TableOptions) -> Raw:
    attributes: list[_Attribute] = []
    lines: list[int] = []
    in_data = False
    for number, line in enumerate(map(str.strip, text.lines()), 1):
        where = f"{text.name}, line {number}"
        if not line or line.startswith("%"):
            continue
        if in_data:
            for attribute, cell in zip(attributes, _row(line, attributes, where), strict=True):
                attribute.cells.append(cell)
            lines.append(number)
        elif line.lower().startswith("@data"):
            in_data = True
        elif not line.lower().startswith("@relation"):
            attributes.append(_attribute(line, where))
        check_shape(len(lines), len(attributes), text.name, options)
    names, warnings = distinct_names([attribute.name for attribute in attributes], text.name, options.target)
    return Raw(
        name=text.name,
        names=names,
        column=lambda j: attributes[j].words(),
        lines=np.array(lines),
        warnings=(*text.warnings, *warnings),
    )


def _attribute(line: str, where: str) -> _Attribute:
    match = _ATTRIBUTE.match(line)
    if match and match[2].startswith("{"):
        return _Attribute(_unquoted(match[1]), "nominal", _unquoted(_values(match[2][1:-1])[0]))
    if match and (kind := match[2].lower()) in (*_NUMERIC, "string", "date"):
        return _Attribute(_unquoted(match[1]), kind, "0" if kind in _NUMERIC else "")
    raise InputError(f"{where}: expected @data, or @attribute with a name and numeric, string, date or {{a, b}}")


def _row(line: str, attributes: list[_Attribute], where: str) -> list[str]:
    if line.startswith("{") and line.endswith("}"):
        cells = [attribute.zero for attribute in attributes]
        for entry in filter(None, _values(line[1:-1])):
            match = re.fullmatch(r"(\d{1,9})\s+(.+)", entry)
            if not match or int(match[1]) >= len(cells):
                raise InputError(f"{where}: a sparse entry is a column's number, from 0, and a value; mend that line")
            cells[int(match[1])] = _unquoted(match[2])
        return cells
    values = _values(line)
    if len(values) != len(attributes):
        raise InputError(
            f"{where}: {counted(len(values), 'cell')} where the table has {len(attributes)}; mend that line"
        )
    return [_unquoted(value) for value in values]


def _values(line: str) -> list[str]:
    values = []
    for match in _VALUE.finditer(line):
        values.append(match[1].strip())
        if match[2] != ",":
            break
    return values


def _unquoted(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1]), value[1:-1])
    return "" if value == "?" else value
