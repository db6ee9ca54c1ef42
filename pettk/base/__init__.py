"""The kinds of component, and the values that pass between them. It imports nothing else of pettk."""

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
from pettk.base.errors import Incompatible, InputError, PettkError, Unavailable, listed, suggest
from pettk.base.estimates import Draws, Estimate
from pettk.base.format import Destination, Format, Sheet, Source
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
from pettk.base.parameters import param
from pettk.base.pet import PET, Release
from pettk.base.predictions import Predictions
from pettk.base.recognizer import Recognizer, SourceColumn
from pettk.base.rule import Rule
from pettk.base.signals import standardized
from pettk.base.step import Prepared, Step
from pettk.base.study import Experiment, Findings, Row, Study
from pettk.base.table import UNKNOWN, Column, Intervals, Linked, Sets, Table
from pettk.base.tasks import ANY_TASK, PREDICTION, Objective, objective
