"""All that a plugin imports. Names that are not listed here are private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING

from pettk.base.arrays import Bools, Floats, Ints, Shape
from pettk.base.attack import Attack, Evidence, Need, References, Scores, given
from pettk.base.claims import Claim, Comparison
from pettk.base.compiled import compiled
from pettk.base.component import Component, current_device
from pettk.base.contents import Contents
from pettk.base.dataset import Dataset, data_folder
from pettk.base.deidentifier import Deidentifier, Origin, Written
from pettk.base.dial import Dial
from pettk.base.encoding import Encoder, TargetScale
from pettk.base.errors import Incompatible, InputError, PettkError, Unavailable, listed, suggest, without_password
from pettk.base.estimates import Draws, Estimate
from pettk.base.format import Description, Destination, Format, Grid, Sheet, Source
from pettk.base.guarantee import CAVEATS, Guarantee
from pettk.base.guesses import Guesses
from pettk.base.mechanism import Bounds, Budget, Mechanism
from pettk.base.metric import (
    AttackMetric,
    Judgement,
    Metric,
    RecipientMetric,
    RelativeMetric,
    ReleaseMetric,
    Samples,
    UtilityMetric,
)
from pettk.base.model import Model, Predictor, fit_estimator
from pettk.base.parameters import format_value, param
from pettk.base.pet import PET, Release, RowSampler
from pettk.base.predictions import Predictions
from pettk.base.recognizer import Recognizer, SourceColumn, header_words
from pettk.base.rule import Rule
from pettk.base.signals import standardized
from pettk.base.step import Prepared, Step
from pettk.base.study import Experiment, Findings, Row, Study
from pettk.base.table import UNKNOWN, Column, Intervals, Linked, Sets, Table
from pettk.base.tasks import ANY_TASK, PREDICTION, Objective, objective
from pettk.components.differentiable import Differentiable, GradientRule
from pettk.components.registry import installed
from pettk.data import read_table
from pettk.data.quorum import Quorum
from pettk.data.raw import clean, counted, fold
from pettk.data.rules import broken_rules
from pettk.data.spelling.missing import MISSING_WORDS
from pettk.data.summary import DataSummary, Reidentification
from pettk.hookspecs import hookimpl
from pettk_kernels.graph import Graph, Portable
from pettk_kernels.trees import Trees

if TYPE_CHECKING:
    from pettk.data.pictures import Pooled
    from pettk.report.audit import Audit
    from pettk.report.inspection import Inspection, Seen
    from pettk.report.results import Results
    from pettk.results.preview import Preview
    from pettk.results.records import Cell, RunSummary, best_baseline
    from pettk.results.subgroups import Subgroup
    from pettk.risk.records import Risk
else:
    # Few plugins need the records, and loading them would slow `pettk list`.
    _HOMES = {
        "Audit": "pettk.report.audit",
        "Cell": "pettk.results.records",
        "best_baseline": "pettk.results.records",
        "Inspection": "pettk.report.inspection",
        "Pooled": "pettk.data.pictures",
        "Preview": "pettk.results.preview",
        "Results": "pettk.report.results",
        "Risk": "pettk.risk.records",
        "RunSummary": "pettk.results.records",
        "Seen": "pettk.report.inspection",
        "Subgroup": "pettk.results.subgroups",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'pettk.api' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


__all__ = [
    "ANY_TASK",
    "CAVEATS",
    "MISSING_WORDS",
    "PET",
    "PREDICTION",
    "UNKNOWN",
    "Attack",
    "AttackMetric",
    "Audit",
    "Bools",
    "Bounds",
    "Budget",
    "Cell",
    "Claim",
    "Column",
    "Comparison",
    "Component",
    "Contents",
    "DataSummary",
    "Dataset",
    "Deidentifier",
    "Description",
    "Destination",
    "Dial",
    "Differentiable",
    "Draws",
    "Encoder",
    "Estimate",
    "Evidence",
    "Experiment",
    "Findings",
    "Floats",
    "Format",
    "GradientRule",
    "Graph",
    "Grid",
    "Guarantee",
    "Guesses",
    "Incompatible",
    "InputError",
    "Inspection",
    "Intervals",
    "Ints",
    "Judgement",
    "Linked",
    "Mechanism",
    "Metric",
    "Model",
    "Need",
    "Objective",
    "Origin",
    "PettkError",
    "Pooled",
    "Portable",
    "Predictions",
    "Predictor",
    "Prepared",
    "Preview",
    "Quorum",
    "RecipientMetric",
    "Recognizer",
    "References",
    "Reidentification",
    "RelativeMetric",
    "Release",
    "ReleaseMetric",
    "Results",
    "Risk",
    "Row",
    "RowSampler",
    "Rule",
    "RunSummary",
    "Samples",
    "Scores",
    "Seen",
    "Sets",
    "Shape",
    "Sheet",
    "Source",
    "SourceColumn",
    "Step",
    "Study",
    "Subgroup",
    "Table",
    "TargetScale",
    "Trees",
    "Unavailable",
    "UtilityMetric",
    "Written",
    "best_baseline",
    "broken_rules",
    "clean",
    "compiled",
    "counted",
    "current_device",
    "data_folder",
    "fit_estimator",
    "fold",
    "format_value",
    "given",
    "header_words",
    "hookimpl",
    "installed",
    "listed",
    "objective",
    "param",
    "read_table",
    "standardized",
    "suggest",
    "without_password",
]
