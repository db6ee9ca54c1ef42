"""The part of a table's layout that no schema declares. A DP guarantee takes it as public, and says so.

No few rows decide it: see `quorum`. Bounds, categories and classes are no part of it; a step finds them privately.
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
        return ("kinds-from-data",)
    about = {name: declared.get(name, Declaration()) for name in (*table.names, table.target) if name}
    numbers = [column.name for column in table.columns if column.numeric and not column.date_format]
    dates = [column.name for column in table.columns if column.date_format]
    target = [table.target] if table.target else []
    asked = {options.group, *(options.drop or ()), *(name for name, one in declared.items() if one.kind in SET_ASIDE)}
    spelt = [name for name in numbers + target * bool(options.bins) if text or not about[name].public]
    choices = {
        ("The kind of", "`kind`"): [name for name in table.names if about[name].kind is None],
        ("The spelling of the labels in", "`categories`"): [
            name
            for name in about
            if name not in (*numbers, *dates, *target * bool(options.bins)) and not about[name].public
        ],
        ("The number of decimal places of", "`decimals`"): [name for name in numbers if about[name].decimals is None],
        ("The unit of", "`unit` or `bounds`"): [
            name for name in numbers if about[name].unit is None and not about[name].public
        ],
        ("What stands for a missing value in", "`missing`"): [
            one.name for one in table.columns if one.missing_codes and about[one.name].missing is None
        ],
        ("The decimal mark of", "`decimal`"): spelt * (not options.decimal),
        ("The date format of", "`format`"): [name for name in dates if about[name].format is None],
        ("The choice between classes and numbers for", "`task`"): [
            name for name in target if about[name].kind != "categorical" and not (options.task or options.bins)
        ],
        ("The number of rows with no value in", "`nullable = false`"): [
            name for name in target if about[name].nullable is not False
        ],
        ("The choice to leave out", "its `kind`"): [name for name in dropped if name not in asked],
    }
    return tuple(
        f"{what} {', '.join(map(repr, names))} was read from the rows, and is taken as public. "
        f"Declare {key} in the schema to lift this."
        for (what, key), names in choices.items()
        if names
    )
