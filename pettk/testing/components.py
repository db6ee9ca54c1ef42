"""What holds for a component of any kind, and the checks for data sets and studies."""

import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args

import cloudpickle
import numpy as np

from pettk.base import Component, Dataset, Incompatible, InputError, Recognizer, SourceColumn, Study, Table
from pettk.base.parameters import format_value
from pettk.base.pickling import pickled
from pettk.base.seeds import fingerprint
from pettk.base.table import TaskName
from pettk.base.tasks import IN_WORDS
from pettk.components.specs import resolve
from pettk.testing.tables import awkward_tables


def expect(condition: Any, component: Component, otherwise: str) -> None:
    if not condition:
        raise AssertionError(f"{component.name} {otherwise}")


def check_declaration(component: Component) -> None:
    """It has a name and help, its parameters survive the command line, and it can be sent to a worker."""
    kind = type(component)
    doc = kind.__dict__.get("__doc__") or ""
    expect(doc and not doc.startswith(f"{kind.__name__}("), component, "needs a docstring, which is its help")
    fields = {field.name for field in dataclasses.fields(component)}
    undeclared = [name for name, hint in inspect.get_annotations(kind).items() if "ClassVar" not in str(hint)]
    expect(fields >= set(undeclared), component, "has parameters, so it needs @dataclass(frozen=True, kw_only=True)")
    spelled = {key: format_value(value) for key, value in component.params.items()}
    expect(kind(**spelled).params == component.params, component, "has a parameter that a spec cannot spell")
    expect(cloudpickle.loads(pickled(component)).spec == component.spec, component, "cannot be pickled")
    hash(component)


def tasks_of(component: Component) -> list[TaskName]:
    """The tasks that it declares, in a fixed order."""
    tasks = [task for task in get_args(TaskName) if task in component.tasks]
    expect(len(tasks) == len(component.tasks) > 0, component, f"needs `tasks` from among {get_args(TaskName)}")
    return tasks


def awkward_splits(task: TaskName = "classification") -> Iterator[tuple[str, Table, Any]]:
    """Each awkward table with its members. The last row, whose category may be unseen, is always held out."""
    for name, table in awkward_tables(task).items():
        members = np.ones(len(table), dtype=bool)
        for label in range(len(table.classes)):
            members[np.flatnonzero(table.labels == label)[1::2]] = False
        members[-1] = False
        if table.people is not None:
            members = (table.people[-1] - table.people) % 2 == 1
        yield name if task == "classification" else f"{name} ({IN_WORDS[task]})", table, members


@contextmanager
def handling(component: Component, case: str) -> Iterator[None]:
    """It may decline the case with a reason. Any other error fails the check, and names the case."""
    try:
        yield
    except (Incompatible, InputError) as error:
        expect(str(error), component, f"declined a table with {case} and gave no reason")
    except Exception as error:
        raise AssertionError(f"{component.name} fails on a table with {case}: {error!r}") from error


def check_dataset(dataset: Dataset) -> None:
    """It loads the same well-formed table every time."""
    check_declaration(dataset)
    table = dataset.load()
    expect(len(np.unique(table.labels)) > 1, dataset, "has fewer than two classes")
    expect(len({*table.names, table.target}) == len(table.names) + 1, dataset, "has two columns of one name")
    expect(not np.isinf(table.values).any(), dataset, "holds an infinite value")
    expect(fingerprint(table) == fingerprint(dataset.load()), dataset, "gives another table each time")


def check_recognizer(recognizer: Recognizer) -> None:
    """It answers for awkward tables, names only their columns, and leaves ordinary ones alone."""
    check_declaration(recognizer)
    for case, table in awkward_tables("classification").items():
        codes = (np.where(np.isnan(cells), -1, np.unique(cells, return_inverse=True)[1]) for cells in table.values.T)
        columns = dict(zip(table.names, map(SourceColumn, codes, table.values.T), strict=True))
        with handling(recognizer, case):
            named = {*recognizer.keys(table), *recognizer.person(columns)}
            list(recognizer.warnings(table))
        expect(named <= {*table.names}, recognizer, f"names a column that a table with {case} lacks")
    answers = recognizer.text_aside("smoker", {"no": 70, "yes": 30}), recognizer.is_private("yes")
    taken = any(answers) or recognizer.numbers_aside("age", np.arange(100.0) % 60 + 18)
    expect(not taken, recognizer, "sets aside an age, or a column of yes and no")


def check_study(study: Study) -> None:
    """Its experiments have names of their own, and name components that are installed."""
    check_declaration(study)
    experiments = study.experiments()
    expect(
        len({one.name for one in experiments}) == len(experiments) > 0, study, "needs experiments with distinct names"
    )
    for one in experiments:
        named = {"datasets": one.data, "pets": one.pets, "models": one.models, "attacks": one.attacks}
        for kind, specs in (named | {"metrics": one.metrics}).items():
            resolve(kind, specs or ())
