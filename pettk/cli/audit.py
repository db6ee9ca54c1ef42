"""Attack a table or a model that another tool made, given the real training and held-out rows."""

import argparse

from pettk.cli.flags import add_format, add_options, keywords
from pettk.cli.running import add_out, check_folder, saved
from pettk.data.options import TableOptions
from pettk.protocol.settings import AuditSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train", metavar="FILE", required=True, help="the real rows that it was made from")
    add("--holdout", metavar="FILE", required=True, help="real rows of the same table that its maker never saw")
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--release", metavar="FILE", help="the noisy, generalised or synthetic table")
    add("--predictions", metavar="FILE", help="a model's outputs for the training rows, then for the held-out rows")
    add_out(parser)
    add_format(parser)
    add_options(parser, AuditSettings)
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.cli.console import print_warnings, show
    from pettk.workflows.audit import audit
    from pettk.workflows.audit_model import audit_predictions

    options = keywords(arguments, AuditSettings, TableOptions)
    files = arguments.train, arguments.holdout, arguments.release or arguments.predictions
    check_folder(arguments.out, *files)
    found = (audit if arguments.release else audit_predictions)(*files, **options)
    saved(found.results, arguments)
    if arguments.format == "json":
        print(found.to_json())
    else:
        show(found)
    print_warnings(found.warnings)
    return 1 if found.errors else 0
