"""Regressions that the user names: the step that keeps them, the metric that judges them, and the recipient's note."""

from pettk.api import Metric, Step, hookimpl
from pettk_plugins.analyses.losses import pettk_losses as pettk_losses
from pettk_plugins.analyses.metric import Analysis
from pettk_plugins.analyses.note import Note
from pettk_plugins.analyses.step import Analyses


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Analyses, Note]


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [Analysis]
