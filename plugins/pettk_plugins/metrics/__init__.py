"""Metrics of predictions, and of releases."""

from pettk.api import Metric, hookimpl
from pettk_plugins.metrics.confusion import (
    F1,
    Accuracy,
    AccuracyLoss,
    BalancedAccuracy,
    Precision,
    Recall,
    Specificity,
    TrainTestGap,
)
from pettk_plugins.metrics.detection import Detection
from pettk_plugins.metrics.effects import Effects
from pettk_plugins.metrics.every_column import EveryColumn
from pettk_plugins.metrics.fidelity import ClassOverlap, ColumnShapes, Exaggeration, PairwiseDependence
from pettk_plugins.metrics.information import InformationLoss, MutualInformation
from pettk_plugins.metrics.overlap import IntervalOverlap
from pettk_plugins.metrics.ranking import AUC
from pettk_plugins.metrics.residuals import MAE, R2, RMSE
from pettk_plugins.metrics.three_way import ThreeWay


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [
        Accuracy,
        AccuracyLoss,
        BalancedAccuracy,
        AUC,
        Precision,
        Recall,
        Specificity,
        F1,
        TrainTestGap,
        R2,
        RMSE,
        MAE,
        EveryColumn,
        Effects,
        ThreeWay,
        Detection,
        IntervalOverlap,
        InformationLoss,
        MutualInformation,
        ColumnShapes,
        PairwiseDependence,
        ClassOverlap,
        Exaggeration,
    ]
