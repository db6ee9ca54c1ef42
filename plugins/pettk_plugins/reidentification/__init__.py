"""Finding a person among real rows: by their quasi-identifiers, or by the time between their dates."""

from pettk.api import Attack, Metric, Reidentification, Table, hookimpl
from pettk_plugins.reidentification.intervals import DateIntervals
from pettk_plugins.reidentification.linkage import Reidentified, SensitiveGained, SensitiveGuessed
from pettk_plugins.reidentification.uniqueness import reidentification


@hookimpl
def pettk_attacks() -> list[type[Attack]]:
    return [DateIntervals]


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [Reidentified, SensitiveGuessed, SensitiveGained]


@hookimpl
def pettk_reidentification(table: Table) -> Reidentification:
    return reidentification(table)
