"""Apply one PET to the whole table, and write the protected table or model."""

import argparse
from pathlib import Path

from pettk.base import InputError
from pettk.base.errors import without_password
from pettk.cli.flags import add_options, keywords, spec
from pettk.data.options import TableOptions
from pettk.protocol.settings import Handover


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", required=True, metavar="FILE", help="the real table, or a folder or database of linked ones")
    add("--pet", required=True, nargs="+", action="append", metavar=("NAME", "KEY=VALUE"), help="one PET, one setting")
    add("--model", nargs="+", metavar=("NAME", "KEY=VALUE"), help="the model to write, if not the PET's own")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help="its suffix names the format, such as .csv, or .onnx for a model; for linked tables, a folder, "
        "a .sqlite file or a database URL",
    )
    add_options(parser, Handover)
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.cli.console import print_warnings
    from pettk.protocol.checks import BLANKED
    from pettk.results.statement import note_file, side_file
    from pettk.run.progress import Waiting
    from pettk.workflows.protect import protect

    if len(arguments.pet) > 1:
        raise InputError("--pet is given more than once; protect applies one PET")
    with Waiting(f"protecting with {arguments.pet[0][0]}", shown=True):
        options = keywords(arguments, Handover, TableOptions)
        options["model"] = arguments.model and spec(arguments.model)
        protected = protect(arguments.data, pet=spec(arguments.pet[0]), out=arguments.out, **options)
    if protected.unmeasured:
        print(protected.unmeasured, flush=True)
    print_warnings([warning for warning in protected.warnings if warning != protected.unmeasured])
    out, note = Path(arguments.out), protected.statement.get("note", ())
    if protected.statement["sha256"] is None:
        print(f"Wrote the tables to {without_password(arguments.out)}.", *note, sep="\n")
    else:
        print(f"Wrote {without_password(arguments.out)}, and {side_file(out).name} beside it.")
        if note:
            print(f"Hand over {note_file(out).name} with it: it tells the recipient what the table is good for.")
    print(f"PET: {protected.pet}")
    if protected.dropped:
        print("Left out:", ", ".join(f"{name!r} ({reason})" for name, reason in protected.dropped.items()))
    if faked := protected.statement.get("stand_ins"):
        print("Filled with stand-ins:", ", ".join(map(repr, faked)))
    if checks := protected.checks:
        if checks.unchanged_columns:
            print("Released unchanged:", ", ".join(map(repr, checks.unchanged_columns)))
        if checks.blanked_cells:
            print(f"Suppressed: {checks.blanked_cells:,} cells whose values too few people hold.")
        if others := {name: count for name, count in checks.changes.items() if not name.endswith(BLANKED)}:
            print("Changed before the PET:", ", ".join(f"{name} {count:,.0f}" for name, count in others.items()))
        if checks.real_rows:
            print("Every row is a real person's. The check below counts only exact matches, so it shows no safety.")
        print(
            f"Checked: {checks.copied_rows:,} rows equal a unique real row exactly (chance explains "
            f"{checks.copied_by_chance:,.0f}; near copies are not counted here), and {checks.shared_combinations:,} "
            f"have one person's quasi-identifiers (chance explains {checks.shared_by_chance:,.0f})"
            f"{''.join(f'; {name} is {value:.3f}' for name, value in checks.figures.items())}."
        )
        if checks.linked:
            print("Also checked for copies:", ", ".join(map(repr, checks.linked)))
    if protected.escaped_cells:
        print(f"Escaped: {protected.escaped_cells:,} cells start with an apostrophe, so that no spreadsheet runs them.")
    if risk := protected.risk:
        print(f"Measured risk: {risk.value:.3f} (up to {risk.high:.3f}), from {arguments.evidence}")
    print(f"Guarantee: {protected.statement['summary']}")
    for sentence in filter(None, [protected.guarantee.note, *protected.guarantee.explained()]):
        print(f"  - {sentence}")
    if protected.total:
        print(f"Recorded in {arguments.record}. {protected.total['summary']}")
    return 0
