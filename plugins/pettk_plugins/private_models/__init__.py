"""Classifiers and a regressor that are trained under differential privacy."""

from pettk.api import PET, hookimpl
from pettk_plugins.private_models.forest import PrivateForest
from pettk_plugins.private_models.linear import PrivateLinear
from pettk_plugins.private_models.logistic import PrivateLogistic
from pettk_plugins.private_models.naive_bayes import PrivateNaiveBayes


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [PrivateForest, PrivateLinear, PrivateLogistic, PrivateNaiveBayes]
