"""What the private learners share."""

from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from pettk.api import PET, PREDICTION, Dial, Guarantee, Incompatible, Model, Predictor, Table, param


@dataclass(frozen=True, kw_only=True)
class PrivateLearner(PET):
    """A PET that trains a learner of its own in place of any model that has its tag."""

    requires: ClassVar[tuple[str, ...]] = ("sklearn", "scipy")
    promise = "ε-DP for the model"
    dial = Dial("epsilon", "lower", (0.01, 1000), "ε")
    tag: ClassVar[str]
    exact: ClassVar[bool] = False
    """Whether the rows reach the model only through whole numbers and exact samplers."""

    epsilon: float = param(1.0, "The privacy budget; smaller is more private.", at_least=1e-9, at_most=1e12)
    rows_per_person: int = param(
        1, "With --group, the most rows of one person that are used. They share ε.", at_least=1, at_most=10**6
    )

    def learn(self, table: Table, rng: Generator) -> Predictor:
        """Train so that replacing any one person's rows, labels included, costs at most ε.

        No one has more than `most_rows` rows. People may differ in how many they have, so the number of people is
        public, but that of the rows is not.

        The predictor may be handed to anyone: it holds neither a row nor the state of `rng`.
        """
        raise NotImplementedError

    def most_rows(self, table: Table) -> int:
        """The most rows that two neighbouring tables differ in."""
        return 1 if table.people is None else self.rows_per_person

    def spent_delta(self, table: Table) -> float:
        return 0.0

    def shows_count(self) -> bool:
        """Whether the number of people can be read from the model or its guarantee."""
        return False

    def adapt(self, model: Model) -> Model:
        if self.tag not in model.tags:
            raise Incompatible(
                f"{self.name} trains a private {self.tag} model and cannot stand in for {model.name}; "
                f"use it with the model {self.default_model}"
            )
        return PrivateModel(learner=self)

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        caveats = {"row-count-public": self.shows_count(), "floating-point-noise": not self.exact}
        return Guarantee(
            kind="dp",
            epsilon=self.epsilon,
            delta=self.spent_delta(train),
            neighbours="replace",
            unit="row" if train.people is None else "person",
            caveats=tuple(caveat for caveat, applies in caveats.items() if applies),
            exact=self.exact,
        )


@dataclass(frozen=True, kw_only=True)
class PrivateModel(Model):
    """A private learner, as the model that is trained."""

    name = "private-learner"
    requires = PrivateLearner.requires
    tasks = PREDICTION
    portable = True

    learner: PrivateLearner

    def fit(self, table: Table, rng: Generator) -> Predictor:
        return self.learner.learn(table.take(table.at_most(self.learner.rows_per_person, rng)), rng)
