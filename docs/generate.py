"""Writes the reference pages from the registry and the command line's parser: `python docs/generate.py`."""

import argparse
import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

import pettk
import pettk.api
import pettk.testing
from pettk.cli import build_parser
from pettk.workflows.private_model import PrivateClassifier, PrivateRegressor
from pettk.workflows.protect import Protected
from pettk.workflows.reproduce import Reproduction
from pettk_plugins.reports.terms import TERMS

NOTICE = "<!-- Written by `python docs/generate.py`. Edit the docstrings and parameters, not this page. -->"
TITLES = {"pets": "PETs", "datasets": "Data sets"}


def components() -> Iterator[str]:
    yield f"# Components\n\n{NOTICE}\n\n`pettk list` and `pettk describe NAME` show the same, with your own plugins."
    for kind, found in pettk.list_components().items():
        yield f"## {TITLES.get(kind, kind.capitalize())}"
        previous = None
        for component in (component for component in found if component["package"] == "pettk"):
            yield f"### `{component['name']}`"
            yield component["summary"]
            if (
                previous
                and component["details"]
                and all(previous[k] == component[k] for k in ("details", "parameters"))
            ):
                yield f"Its description and parameters are those of `{previous['name']}`."
                parameters = []
            else:
                yield from component["details"]
                previous, parameters = component, component["parameters"]
            if component["facts"]:
                yield " ".join(f"**{fact.capitalize()}:** {value}." for fact, value in component["facts"].items())
            if parameters:
                rows = [(f"`{p['name']}`", p["default"] or "", p["takes"], p["help"]) for p in parameters]
                yield _table(("parameter", "default", "takes", "meaning"), rows)


def commands() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}"
    yield (
        "Results go to standard output and all else to standard error. The exit status is 0; 1 if a cell, an\n"
        "attack or a metric broke; 2 for bad input; 130 after Ctrl-C. [Python](python.md) has the function behind\n"
        "each command."
    )
    (choices,) = (action.choices for action in build_parser()._actions if isinstance(action.choices, dict))
    shared = [
        _row(action)
        for action in choices["inspect"]._actions
        if all(_row(action) in map(_row, choices[other]._actions) for other in ("evaluate", "protect"))
        and action.dest != "help"
    ]
    for name, parser in choices.items():
        rows = [_row(action) for action in parser._actions if action.dest != "help"]
        takes_table = set(shared) <= set(rows)
        yield f"## `pettk {name}`"
        yield str(parser.description) + (" It also takes the [table options](#table-options)." if takes_table else "")
        yield _table(("argument", "meaning"), [row for row in rows if not (takes_table and row in shared)])
    yield "## Table options"
    yield _table(("argument", "meaning"), shared)


def terms() -> Iterator[str]:
    yield f"# Terms\n\n{NOTICE}\n\nEvery report ends with the same list. [Metrics](metrics.md) explains each measure."
    yield _table(("term", "meaning"), [(f"**{term}**", about) for term, about in TERMS.items()])
    yield "## Caveats\n\nA caveat about how the table was read is a sentence that names its columns. The others are:"
    yield _table(("caveat", "meaning"), [(f"`{caveat}`", about) for caveat, about in pettk.api.CAVEATS.items()])


def api() -> Iterator[str]:
    yield f"# Reference of the public API\n\n{NOTICE}\n\n[Python](python.md) and [Plugins](plugins.md) show it in use."
    for module in (pettk, pettk.api, pettk.testing):
        yield f"## `{module.__name__}`"
        for name in sorted(module.__all__, key=str.lower):
            yield from _entry(name, getattr(module, name))
    yield "## What the functions return"
    for kind in (Protected, PrivateClassifier, PrivateRegressor, Reproduction):
        yield from _entry(kind.__name__, kind)


def _entry(name: str, thing: object) -> Iterator[str]:
    own = getattr(thing, "__module__", "").startswith("pettk")
    if not (own and (inspect.isfunction(thing) or inspect.isclass(thing))):
        return
    yield f"### `{name}`"
    if inspect.isfunction(thing):
        yield f"`{name}{_signature(thing)}`"
    if (doc := inspect.cleandoc(thing.__doc__ or "")) and not doc.startswith(f"{name}("):
        yield doc
    if inspect.isclass(thing) and (members := list(_members(thing))):
        yield "\n".join(f"- `{member}`" + f": {' '.join(about.split())}" * bool(about) for member, about in members)


def _members(kind: type) -> Iterator[tuple[str, str]]:
    """Those that the class itself declares, with the docstring under each."""
    (tree,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    for node, after in zip(tree.body, [*tree.body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            member = getattr(kind, node.name)
            yield node.name + (_signature(member) if callable(member) else ""), ast.get_docstring(node) or ""
        elif isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            documented = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            yield node.target.id, after.value.value if documented else ""


def _signature(function: object) -> str:
    signature = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def _row(action: argparse.Action) -> tuple[str, str]:
    value = "|".join(action.choices) if action.choices else action.metavar or ""
    value = " ".join(value) + " ..." if isinstance(value, tuple) else value
    return f"`{' '.join([*action.option_strings, value]).strip()}`", (action.help or "").replace("%%", "%")


def _table(header: tuple[str, ...], rows: list) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": "\n\n".join(page()) + "\n" for page in (components, commands, terms, api)}


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / name).write_text(text, encoding="utf-8")
