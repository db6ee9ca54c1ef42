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
from pettk_plugins.metrics.fidelity import ClassOverlap, ColumnShapes, Exaggeration, PairwiseDependence
from pettk_plugins.metrics.information import InformationLoss, MutualInformation
from pettk_plugins.metrics.ranking import AUC
from pettk_plugins.metrics.residuals import MAE, R2, RMSE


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
        InformationLoss,
        MutualInformation,
        ColumnShapes,
        PairwiseDependence,
        ClassOverlap,
        Exaggeration,
    ]
