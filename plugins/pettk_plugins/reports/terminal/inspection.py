"""How a table was read, column by column."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from rich.tree import Tree

from pettk.api import DataSummary, Inspection, Reidentification, Seen
from pettk_plugins.reports.reidentification import by_column, singled_out
from pettk_plugins.reports.terminal.console import plain_table, say

_SHOWN = 5
_MOST_RULES = 25
_ROLES = {
    "people": ", the people",
    "owned": "",
    "shared": ", nobody's own; synthesized apart",
    "public": ", public; copied whole",
}


def print_inspection(console: Console, found: Inspection) -> None:
    data = found.data
    if data.tables:
        _print_tables(console, data)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("column", overflow="fold", max_width=26)
    table.add_column("kind", no_wrap=True)
    table.add_column("missing", justify="right", no_wrap=True)
    table.add_column("values", overflow="fold")
    for name, seen in found.features.items():
        roles = {
            "target": name == data.target,
            "quasi-identifier": name in (data.quasi_identifiers or ()),
            "sensitive": name == data.sensitive,
        }
        notes = ", ".join(note for note, applies in (roles | {"declared": seen.declared}).items() if applies)
        missing = "" if not seen.missing else "<0.1%" if seen.missing < 0.001 else f"{seen.missing:.1%}"
        table.add_row(_safe(name), seen.kind, missing, _values(seen) + (notes and f" ({notes})"))
    if data.classes and data.target:
        classes = [f"{_short(name)} ({count:,})" for name, count in data.classes.items()]
        table.add_row(_safe(data.target), "target", "", _first(classes), style="bold")
    for name, reason in data.dropped.items():
        table.add_row(_safe(name), "set aside", "", reason, style="dim")
    console.print(f"{_safe(data.name or 'The table')}: {data.rows:,} rows, {len(data.columns):,} features\n")
    console.print(table)
    if {"identifier", "free text"}.intersection(data.dropped.values()):
        console.print("\nTo use a column that was set aside, name it with --keep.")
    print_reidentification(console, found.reidentification)
    if found.rules:
        console.print("\nRules that synthetic rows will keep (a DP method keeps only those that a schema declares):")
    for rule in found.rules[:_MOST_RULES]:
        notes = "; declared" * rule["declared"] + f"; broken by {rule['broken_by']:,} of the rows" * bool(
            rule["broken_by"]
        )
        console.print(f"- {_safe(rule['words'])}{notes}")
    if len(found.rules) > _MOST_RULES:
        console.print(f"- and {len(found.rules) - _MOST_RULES} more, which --format json lists")


def print_reidentification(console: Console, found: Reidentification | None, whose: str = "real") -> None:
    if found is None:
        return
    console.print()
    say(console, singled_out(found, whose))
    if lines := by_column(found):
        table = plain_table(lines[0][0], *(Column(header, justify="right") for header in lines[0][1:]))
        for line in lines[1:]:
            table.add_row(*map(_safe, line))
        console.print("", table)


def _print_tables(console: Console, data: DataSummary) -> None:
    """Each table under the one whose rows it belongs to."""
    console.print(f"{_safe(data.name or 'The tables')}: {len(data.tables)} linked tables, {data.rows:,} people\n")

    def draw(name: str, under: Tree | None) -> Tree:
        about = data.tables[name]
        aside = [key.removeprefix(f"{name}.") for key in data.dropped if key.startswith(f"{name}.")]
        facts = {
            "key": ", ".join(about["key"]),
            "links": ", ".join(f"{column} -> {parent}" for column, parent in about["links"].items()),
            "time": about["time"] or "",
            "columns": ", ".join(about["columns"]),
            "set aside": ", ".join(aside),
        }
        head = f"{name}: {about['rows']:,} rows{_ROLES[about['role']]}"
        label = Text("\n".join(map(_safe, [head, *(f"  {what}: {said}" for what, said in facts.items() if said)])))
        drawn = under.add(label) if under else Tree(label)
        for below in (key for key, one in data.tables.items() if one["under"] == name):
            draw(below, drawn)
        return drawn

    for role in _ROLES:
        for name in (key for key, one in data.tables.items() if one["role"] == role and not one["under"]):
            console.print(draw(name, None))


def _values(seen: Seen) -> str:
    if seen.categories is not None:
        return _first([_short(category) for category in seen.categories])
    return " to ".join(end if isinstance(end, str) else f"{end:.10g}" for end in seen.range or ())


def _first(items: list[str]) -> str:
    return (
        ", ".join(items) if len(items) <= _SHOWN else f"{', '.join(items[: _SHOWN - 1])}, ... ({len(items):,} in all)"
    )


def _short(text: str) -> str:
    return _safe(text if len(text) <= 30 else text[:27] + "...")


def _safe(text: str) -> str:
    """With control characters spelt out, so that a cell cannot steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]
