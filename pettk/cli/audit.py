"""Attack a table that another tool made, given the real training and held-out rows."""

import argparse

from pettk.cli.flags import add_format, add_options, keywords
from pettk.data.options import TableOptions
from pettk.protocol.settings import AuditSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--train", metavar="FILE", required=True, help="the real rows that the release was made from")
    add("--holdout", metavar="FILE", required=True, help="real rows of the same table that its maker never saw")
    add("--release", metavar="FILE", required=True, help="the noisy, generalised or synthetic table")
    add_format(parser)
    add_options(parser, AuditSettings)
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.report.terminal.audit import print_audit
    from pettk.report.terminal.console import print_warnings
    from pettk.workflows.audit import audit

    options = keywords(arguments, AuditSettings, TableOptions)
    found = audit(arguments.train, arguments.holdout, arguments.release, **options)
    if arguments.format == "json":
        print(found.to_json())
    else:
        print_audit(found)
    print_warnings(found.warnings)
    return 1 if found.errors else 0
