"""A table's rules, from the plugin that knows them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pettk.base import Bools, Column, InputError, Rule, Table
from pettk.components.registry import registry


def with_rules(table: Table, texts: Sequence[str], warnings: list[str]) -> Table:
    """The table with the schema's rules, and those that its hierarchies give. A broken one draws a warning."""
    rules: Sequence[Rule] = registry().first("pettk_parse_rules", table=table, texts=texts, read=_read) or ()
    if texts and not rules:
        raise InputError("the schema has rules, and no installed plugin reads them; reinstall pettk")
    for rule in rules:
        if count := int(rule.broken_in(table).sum()):
            rows = f"{count:,} real row{'s' * (count > 1)}"
            warnings.append(f"the rule {rule.text!r} is broken by {rows}; synthetic rows keep it")
    return replace(table, rules=tuple(rules))


def rules_of(table: Table) -> Sequence[Rule]:
    """The rules that the schema declares, and those that the rows obey."""
    return registry().first("pettk_find_rules", table=table) or ()


def broken_rules(real: Table, *tables: Table) -> dict[str, list[Bools]]:
    """For each rule that is declared for `real` or that its rows obey, in words: which rows of each table break it."""
    return {rule.words: [rule.broken_in(table) for table in tables] for rule in rules_of(real)}


def _read(column: Column, word: str) -> float:
    """A date or a category, however it is spelt."""
    # These are slow to import, and every plugin imports this module.
    from pettk.data.spelling.categories import coder
    from pettk.data.spelling.dates import read_date

    if not column.date_format:
        return coder(column.categories)(word)
    return date.days if (date := read_date(word, "dmy")) else math.nan
