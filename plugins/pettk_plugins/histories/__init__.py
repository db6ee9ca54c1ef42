"""People with histories: attacks on a whole person, and what a release keeps of them."""

from pettk.api import Attack, Metric, Step, Table, hookimpl
from pettk_plugins.histories.attacks import PersonMoments, PersonRuns, PersonSummary
from pettk_plugins.histories.metrics import Lengths, PersonColumns, PersonDetection, Relations, Transitions
from pettk_plugins.histories.step import Constants


@hookimpl
def pettk_attacks() -> list[type[Attack]]:
    return [PersonMoments, PersonRuns, PersonSummary]


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [Lengths, PersonColumns, PersonDetection, Relations, Transitions]


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Constants]


@hookimpl
def pettk_outline_people(table: Table) -> Table:
    from pettk_plugins.histories.summaries import outline

    return outline(table)
