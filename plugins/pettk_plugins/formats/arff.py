"""Weka's ARFF. SciPy's reader takes neither strings nor sparse rows, and liac-arff's takes no dates."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pettk.api import Format, InputError, Source

if TYPE_CHECKING:
    import pandas as pd

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|[a-z]+)", re.I)
_VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,%]*+)\s*+(,|%.*|$)""")
_NUMERIC = ("numeric", "real", "integer")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


@dataclass
class _Attribute:
    name: str
    kind: str
    zero: str
    """What a sparse row means by leaving it out."""
    cells: list[str] = field(default_factory=list)

    def series(self) -> "pd.Series":
        import pandas as pd

        if self.kind in _NUMERIC:
            numbers = {word: float(word) for word in set(self.cells) if _NUMBER.fullmatch(word)}
            return pd.Series(list(map(numbers.get, self.cells, self.cells)), name=self.name)
        return pd.Series(self.cells, name=self.name, dtype="category" if self.kind == "nominal" else object)


class Arff(Format):
    """Weka's ARFF, dense or sparse."""

    name = "arff"
    suffixes = (".arff",)
    spelled = True

    def read(self, source: Source) -> "pd.DataFrame":
        import pandas as pd

        if source.count_lines() > source.options.max_rows:
            source.check_size(rows=sum(line.lstrip()[:1] not in "%@" for line in source.lines()))
        attributes: list[_Attribute] = []
        lines: list[int] = []
        in_data = False
        for number, line in enumerate(map(str.strip, source.lines()), 1):
            where = f"{source.name}, line {number}"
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
            source.check_size(rows=len(lines), columns=len(attributes))
        if not attributes:
            return pd.DataFrame()
        return pd.concat([attribute.series() for attribute in attributes], axis=1).set_axis(
            pd.Index(lines, name="line")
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
        raise InputError(f"{where}: the table has {len(attributes)} cells and this line {len(values)}; mend that line")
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
