"""What the rows decided while a table was read. A DP guarantee covers none of it, so each choice is a caveat.

Which caveats there are follows from the schema and the options alone, never from what a cell holds.
"""

from collections.abc import Mapping

from pettk.base import Table
from pettk.data.options import TableOptions
from pettk.data.schema import SET_ASIDE, Declaration


def undeclared(
    table: Table, dropped: Mapping[str, str], declared: Mapping[str, Declaration], options: TableOptions, *, text: bool
) -> tuple[str, ...]:
    """The caveats for a table. `text` says whether its numbers came as text, in a delimited file."""
    if not declared:
        return ("bounds-from-data",)
    about = {column.name: declared.get(column.name, Declaration()) for column in table.columns}
    public = {name: said for name, said in about.items() if said.public}
    numbers = [name for name, said in public.items() if said.kind == "numeric"]
    target = [table.target] if table.target else []
    of_target = declared.get(table.target, Declaration())
    asked = {options.group, *(options.drop or ()), *(name for name, one in declared.items() if one.kind in SET_ASIDE)}
    choices = {
        ("The kind, domain and format of", "`bounds` or `categories`"): [name for name in about if name not in public],
        ("The list of classes of", "its `categories`, or the cuts of `bins`"): target * (not table.classes_declared),
        ("The number of decimal places of", "`decimals`"): [name for name in numbers if public[name].decimals is None],
        ("The decimal mark of", "`decimal`"): (numbers + target * bool(options.bins)) * (text and not options.decimal),
        ("The date format, and with it the order of day and month, of", "`format`"): [
            name for name, said in public.items() if said.kind == "date" and said.format is None
        ],
        ("The choice between classes and numbers for", "`task`"): target
        * (of_target.kind == "numeric" and not options.task),
        ("The number of rows left out for having no value in", "`nullable = false`"): target
        * (of_target.nullable is not False),
        ("The choice to leave out", "its `kind`"): [name for name in dropped if name not in asked],
    }
    caveats = [
        f"{what} {', '.join(map(repr, names))} was read from the rows, and the guarantee does not cover it. "
        f"Declare {key} in the schema to lift this."
        for (what, key), names in choices.items()
        if names
    ]
    return (*["bounds-from-data"] * (not table.declared), *caveats)
