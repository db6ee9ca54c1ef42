"""Model stacking as a defence against membership inference."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import Column, Incompatible, Model, Predictor, Table
from pettk_plugins.classifiers.linear import Logistic
from pettk_plugins.classifiers.trees import Forest


@dataclass(frozen=True, kw_only=True)
class Stacking(Model):
    """Three models, each on its own third of the rows, so that none overfits them all (Salem et al. 2019).

    A forest and a logistic regression learn from the features, and a second logistic regression from their
    probabilities. It lowers the measured risk and gives no guarantee.
    """

    name = "stacking"
    title = "a stack of three models"
    effort = (0.04, 0.04)
    requires = Logistic.requires

    def fit(self, table: Table, rng: Generator) -> Predictor:
        if len(table) < 3:
            raise Incompatible("stacking needs three training rows or more")
        by_class = np.lexsort((rng.random(len(table)), table.labels))
        first, second, third = (table.take(by_class[start::3]) for start in range(3))
        lower = [Forest().fit(first, rng), Logistic().fit(second, rng)]
        names = [f"p{number}" for number in range(len(lower) * len(table.classes))]
        columns = tuple(Column(name=name, kind="numeric") for name in names)

        def opinions(rows: Table) -> Table:
            values = np.hstack([predict(rows) for predict in lower])
            return Table(columns=columns, values=values, labels=rows.labels, classes=rows.classes, target=rows.target)

        upper = Logistic().fit(opinions(third), rng)
        return lambda rows: upper(opinions(rows))
