"""Show how a table is read, and write a schema for it."""

import argparse
import sys

from pettk.cli.flags import add_format, add_options, keywords
from pettk.data.options import TableOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="FILE", help="the table, in any format that pettk reads")
    add_format(parser)
    parser.add_argument("--write-schema", metavar="FILE.toml", help="write a schema to edit and pass as --schema")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")
    add_options(parser, TableOptions)


def run(arguments: argparse.Namespace) -> int:
    from pettk.cli.console import print_warnings, show
    from pettk.workflows.inspect import inspect

    found = inspect(arguments.data, **keywords(arguments, TableOptions))
    if arguments.write_schema:
        found.write_schema(arguments.write_schema, overwrite=arguments.overwrite)
    if arguments.format == "json":
        print(found.to_json())
    else:
        show(found)
    print_warnings(found.data.warnings)
    if arguments.write_schema:
        print(f"pettk: wrote {arguments.write_schema}; edit it, and pass it as --schema", file=sys.stderr)
    return 0
