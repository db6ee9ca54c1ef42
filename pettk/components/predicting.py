"""Calls into a fitted model, with what comes back checked before anything is made of it."""

from dataclasses import replace

import numpy as np

from pettk.base import Floats, Predictor, Table, objective


def predict(predictor: Predictor, rows: Table) -> Floats:
    """The model's outputs. It is not shown the truth."""
    aim = objective(rows)
    outputs = np.asarray(predictor(read_only(aim.blinded(rows))), dtype=np.float64)
    aim.check(outputs, rows)
    return outputs


def read_only(table: Table) -> Table:
    """For a table that cells share. A component that writes to it then fails, and cannot change another's figures."""
    values = table.values.view()
    values.flags.writeable = False
    return replace(table, values=values)
