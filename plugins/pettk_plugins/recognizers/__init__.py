"""What a column is: an identifier, free text, or the column that says whose row it is.

The modules are imported when a table is read, since their patterns are slow to compile.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pettk.api import Floats, Recognizer, SourceColumn, Table, hookimpl


@dataclass(frozen=True, kw_only=True)
class Identifiers(Recognizer):
    """Sets aside keys, names, contact details and free text, by their headers and by what they hold."""

    name = "identifiers"

    def text_aside(self, name: str, counts: Mapping[str, int]) -> str | None:
        from pettk_plugins.recognizers.identifiers import words_aside

        return words_aside(name, counts)

    def numbers_aside(self, name: str, values: Floats) -> str | None:
        from pettk_plugins.recognizers.identifiers import numbers_aside

        return numbers_aside(name, values)

    def keys(self, table: Table) -> Iterable[str]:
        from pettk_plugins.recognizers.identifiers import keys

        return keys(table)

    def is_private(self, word: str) -> bool:
        from pettk_plugins.recognizers.identifiers import has_contact

        return has_contact(word)


@dataclass(frozen=True, kw_only=True)
class Persons(Recognizer):
    """Finds the column that says whose row it is, by its header and by how the others behave among its rows."""

    name = "persons"

    def person(self, columns: Mapping[str, SourceColumn]) -> Mapping[str, bool]:
        from pettk_plugins.recognizers.persons import find_person

        return find_person(columns)


@dataclass(frozen=True, kw_only=True)
class TableWarnings(Recognizer):
    """Warns of copied rows, small classes, serial dates, and columns that give the target away."""

    name = "table-warnings"

    def warnings(self, table: Table) -> Iterable[str]:
        from pettk_plugins.recognizers.checks import table_warnings

        return table_warnings(table)


@hookimpl
def pettk_recognizers() -> list[type[Recognizer]]:
    return [Identifiers, Persons, TableWarnings]
