"""The hooks. A plugin is a module, named by an entry point in the group `pettk`, that implements any of them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import pluggy
from numpy.random import Generator

from pettk.base import (
    PET,
    Attack,
    Column,
    Dataset,
    Format,
    Guarantee,
    Mechanism,
    Metric,
    Model,
    Predictor,
    Recognizer,
    Rule,
    Step,
    Study,
    Table,
)

hookspec = pluggy.HookspecMarker("pettk")
hookimpl = pluggy.HookimplMarker("pettk")


@hookspec
def pettk_mechanisms() -> Iterable[type[Mechanism]] | None:
    """Noise mechanisms."""


@hookspec
def pettk_pets(mechanisms: Sequence[type[Mechanism]]) -> Iterable[type[PET]] | None:
    """PETs. `mechanisms` holds every plugin's mechanisms; leave the argument out if you do not need it."""


@hookspec
def pettk_steps() -> Iterable[type[Step]] | None:
    """What is done to a table before a PET, and to its release afterwards."""


@hookspec
def pettk_models() -> Iterable[type[Model]] | None:
    """Classifiers."""


@hookspec
def pettk_attacks() -> Iterable[type[Attack]] | None:
    """Attacks on a model or on a release."""


@hookspec
def pettk_metrics() -> Iterable[type[Metric]] | None:
    """Metrics of predictions, releases or attacks."""


@hookspec
def pettk_datasets() -> Iterable[type[Dataset]] | None:
    """Tables that `--data` takes by name."""


@hookspec
def pettk_formats() -> Iterable[type[Format]] | None:
    """Kinds of file that every command reads, and that `pettk protect` may write."""


@hookspec
def pettk_recognizers() -> Iterable[type[Recognizer]] | None:
    """Rules of thumb about a table's columns: which are identifiers, and which says whose row it is."""


@hookspec
def pettk_studies() -> Iterable[type[Study]] | None:
    """Studies for `pettk reproduce`."""


@hookspec
def pettk_devices() -> Iterable[str] | None:
    """The accelerators that are usable here, such as "cuda". Called only when the user asks for one."""


@hookspec(firstresult=True)
def pettk_train(jobs: Sequence[Any]) -> list[Predictor] | None:
    """Fit `Differentiable` models, as `Differentiable.train` describes. The first plugin that answers is used."""


@hookspec(firstresult=True)
def pettk_parse_rules(
    table: Table, texts: Sequence[str], read: Callable[[Column, str], float]
) -> Sequence[Rule] | None:
    """What a schema declares, for `Table.rules`. `read` gives a date's days or NaN, and a category's code or -1."""


@hookspec(firstresult=True)
def pettk_find_rules(table: Table) -> Sequence[Rule] | None:
    """The table's declared rules, and those that its rows obey."""


@hookspec(firstresult=True)
def pettk_reidentification(table: Table) -> Any:
    """A `Reidentification` of the table by its named quasi-identifiers."""


@hookspec(firstresult=True)
def pettk_page(results: Any, brief: bool) -> str | None:
    """`Results` as HTML: the whole report, or if `brief` the part that a notebook shows."""


@hookspec(firstresult=True)
def pettk_cells(results: Any, text: bool) -> Any:
    """`Results` as a DataFrame with one row a cell, or with `text` as `results.csv`."""


@hookspec(firstresult=True)
def pettk_findings(findings: Any, title: str) -> dict[str, str] | None:
    """A study's `Findings` as its page and its tables: the text of each file, by name."""


@hookspec(firstresult=True)
def pettk_chart(results: Any, ax: Any) -> Any:
    """Draw utility against risk on these matplotlib axes, or on new ones, and return them."""


@hookspec(firstresult=True)
def pettk_print(found: Any, console: Any, verbose: bool) -> bool | None:
    """Print what a command found, such as `Results` or an `Audit`, on this rich console, and return True."""


@hookspec(firstresult=True)
def pettk_reader(raw: Any, options: Any, people: Any) -> Any:
    """A `pettk.api.cells.Reader` of this source's columns. `people` says whose each row is, if that is known."""


@hookspec(firstresult=True)
def pettk_frame(table: Table, style: Any, text: bool) -> Any:
    """The table as a DataFrame with its source's columns: typed, or with `text` spelt as the source was."""


@hookspec(firstresult=True)
def pettk_draw_where(batch: Callable[[], Table], rows: int, where: Any, read: Any) -> Table | None:
    """So many rows from `batch` that meet a synthesizer's `where`. `read(column, cells)` gives the cells' values."""


@hookspec(firstresult=True)
def pettk_losses(real: Table, release: Table, metrics: Sequence[Any], rng: Generator) -> Sequence[str] | None:
    """For the recipient's note: what these metrics remark of a release, in a form that no one person decides."""


@hookspec(firstresult=True)
def pettk_database(source: Any) -> Any:
    """If `--data` names a folder of tables or a database: what reads them, links them and writes their copy."""


@hookspec(firstresult=True)
def pettk_outline_people(table: Table) -> Table | None:
    """For a table with histories: a row for each person, of the figures that a report draws."""


@hookspec(firstresult=True)
def pettk_stand_ins(
    name: str, examples: Sequence[str], real: Collection[str], count: int, fewest: int, rng: Generator
) -> Sequence[str] | None:
    """`count` cells for a column in `--fake`. `examples` has one cell a person, and `real` every value it holds.

    Nothing that fewer than `fewest` people have may shape them.
    """


@hookspec(firstresult=True)
def pettk_write_schema(
    table: Table, rules: Sequence[Rule], stated: Mapping[str, Any], seen: Mapping[str, Any]
) -> str | None:
    """A schema to edit. Under a schema's keys, `stated` has what the user gave and `seen` what reading found."""


@hookspec(firstresult=True)
def pettk_write_onnx(predictor: Predictor, empty: Table, pet: str, guarantee: Guarantee, reading: Any) -> bytes | None:
    """A model's file. `empty` has its columns and classes, and `reading` the options that say how cells are spelt."""


@hookspec(firstresult=True)
def pettk_read_onnx(content: bytes) -> tuple[Predictor, Table, str, Guarantee, Any] | None:
    """What `pettk_write_onnx` was given, in that order."""
