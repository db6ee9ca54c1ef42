"""The unprotected baseline, and the models that scikit-learn provides."""

from pettk.api import PET, Model, hookimpl
from pettk_plugins.classifiers.baseline import Majority, NoProtection
from pettk_plugins.classifiers.bayes import NaiveBayes
from pettk_plugins.classifiers.linear import Linear, Logistic
from pettk_plugins.classifiers.stacking import Stacking
from pettk_plugins.classifiers.trees import Boosting, Forest


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [NoProtection]


@hookimpl
def pettk_models() -> list[type[Model]]:
    return [Forest, Logistic, Linear, NaiveBayes, Boosting, Stacking, Majority]
