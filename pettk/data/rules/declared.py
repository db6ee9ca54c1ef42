"""The rules that a schema declares, set against the real rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pettk.base import InputError, Table
from pettk.data.raw import counted
from pettk.data.rules.kinds import Fixed, Off, Sheet
from pettk.data.rules.language import parse_rule


def with_rules(table: Table, texts: Sequence[str], warnings: list[str]) -> Table:
    """The table with the schema's rules, and those that its hierarchies give. A broken one draws a warning."""
    if not texts and not any(column.hierarchy for column in table.columns):
        return table
    sheet = Sheet.of(table)
    written, mapped = [parse_rule(text, sheet) for text in texts], list(_from_hierarchies(sheet))
    for rule in written:
        if isinstance(rule, Fixed) and rule.text not in (other.text for other in mapped):
            raise InputError(
                f"the rule {rule.text!r} needs the map itself: give {rule.child!r} a `hierarchy` with a level whose "
                f"groups are the categories of {rule.parent!r}"
            )
    off = [rule for rule in written if isinstance(rule, Off) and rule.what != "all"]
    mapped = [rule for rule in mapped if not any(switch.covers(rule) for switch in off)]
    rules = [*(rule for rule in written if not isinstance(rule, Fixed)), *mapped]
    for rule in rules:
        if not isinstance(rule, Off) and (count := int(rule.broken(sheet).sum())):
            warnings.append(f"the rule {rule.text!r} is broken by {counted(count, 'real row')}; synthetic rows keep it")
    return replace(table, rules=tuple(rules))


def _from_hierarchies(sheet: Sheet) -> Iterator[Fixed]:
    """A level of a hierarchy fixes any column whose categories are that level's groups."""
    for child in sheet.columns.values():
        for groups in zip(*(child.hierarchy or {}).values(), strict=True):
            for parent in sheet.columns.values():
                if parent is not child and len({*groups}) > 1 and {*groups} <= {*parent.categories}:
                    pairs = tuple(zip(child.hierarchy or {}, groups, strict=True))
                    yield Fixed(child=child.name, parent=parent.name, pairs=pairs)
