"""Ensembles of decision trees."""

from dataclasses import dataclass

from numpy.random import Generator

from pettk.api import PREDICTION, Model, Predictor, Table, fit_estimator, param
from pettk_plugins.classifiers.bagging import grow


@dataclass(frozen=True, kw_only=True)
class Forest(Model):
    """A random forest (Breiman 2001)."""

    name = "forest"
    title = "a random forest"
    effort = (0.008, 0.07)
    tags = frozenset({"forest"})
    default = True
    tasks = PREDICTION
    portable = True

    trees: int = param(100, "The number of trees.", at_least=1)
    depth: int | None = param(None, "The greatest depth of a tree; none for no limit.", at_least=1)
    leaf: int = param(1, "The fewest rows in a leaf; more overfits less.", at_least=1)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        return grow(table, rng, trees=self.trees, depth=self.depth, leaf=self.leaf)


@dataclass(frozen=True, kw_only=True)
class Boosting(Model):
    """Gradient-boosted trees on binned features, in the manner of LightGBM (Ke et al. 2017)."""

    name = "boosting"
    title = "boosted trees"
    effort = (0.2, 0.05)
    tasks = PREDICTION
    requires = ("sklearn.ensemble",)
    portable = True

    trees: int = param(100, "The number of boosting steps.", at_least=1)
    learning_rate: float = param(0.1, "The weight of each tree.", above=0)
    depth: int | None = param(None, "The greatest depth of a tree; none for no limit.", at_least=1)
    l2: float = param(0.0, "The L2 penalty on leaf values.", at_least=0)

    def fit(self, table: Table, rng: Generator) -> Predictor:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        kinds = {"classification": HistGradientBoostingClassifier, "regression": HistGradientBoostingRegressor}
        boosting = kinds[table.task](
            max_iter=self.trees,
            learning_rate=self.learning_rate,
            max_depth=self.depth,
            l2_regularization=self.l2,
            # The default of 20 rows a leaf leaves a very small table with no split at all.
            min_samples_leaf=min(20, max(len(table) // 10, 1)),
            # Early stopping sets a stratified share of the rows aside, which a rare class does not allow.
            early_stopping=False,
            random_state=int(rng.integers(2**31)),
        )
        predictor = fit_estimator(boosting, table)
        # The bins' edges are up to 255 exact quantiles of each column, which name nearly every member. Only training
        # needs them, and scikit-learn has no public way to let them go.
        if bins := getattr(boosting, "_bin_mapper", None):
            bins.bin_thresholds_ = []
        return predictor
