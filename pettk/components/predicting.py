"""Calls into a fitted model, with what comes back checked before anything is made of it."""

from dataclasses import replace

import numpy as np

from pettk.base import Floats, Predictor, Table


def predict(predictor: Predictor, rows: Table) -> Floats:
    """The model's probabilities. It is not shown the labels."""
    unlabelled = replace(read_only(rows), labels=np.zeros_like(rows.labels))
    probabilities = np.asarray(predictor(unlabelled), dtype=np.float64)
    if probabilities.shape != (len(rows), len(rows.classes)):
        raise ValueError(f"the model gave an array of shape {probabilities.shape}, not one of rows x classes")
    if not (probabilities >= 0).all() or not np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
        raise ValueError("the model gave probabilities that are NaN, are negative or do not sum to 1")
    return probabilities


def read_only(table: Table) -> Table:
    """For a table that cells share. A component that writes to it then fails, and cannot change another's figures."""
    values = table.values.view()
    values.flags.writeable = False
    return replace(table, values=values)
