"""User-by-item matrices whose classes are k-means clusters, as in Zhao, Kaafar and Kourtellis 2020."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pettk.api import Column, Dataset, Floats, InputError, Ints, Table, param
from pettk_plugins.datasets.pivot import pivot

BLOCK_ROWS = 4096
_MOST_ROWS_TO_CLUSTER = 20_000


@dataclass(frozen=True, kw_only=True)
class Clustered(Dataset):
    """A row is a user and a column is an item. 0 is "not rated" or "not bought"."""

    requires = ("sklearn",)

    classes: int = param(20, "the number of k-means clusters, which are the classes", at_least=2)
    seed: int = param(0, "seeds the clusters and the choice of rows", at_least=0, below=2**32)

    def fit_clusters(self, values: Floats) -> Any:
        """k-means on the rows scaled to length 1."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.preprocessing import normalize
        from threadpoolctl import threadpool_limits

        too_many = InputError(f"{self.name}: classes={self.classes} is more than it has distinct rows; ask for fewer")
        if len(values) < self.classes:
            raise too_many
        # Threads add their partial sums in any order, which would move a few rows between classes.
        with threadpool_limits(1), warnings.catch_warnings(action="error", category=ConvergenceWarning):
            try:
                return KMeans(self.classes, n_init=3, random_state=self.seed, copy_x=False).fit(normalize(values))
            except ConvergenceWarning:
                raise too_many from None

    def labelled(self, values: Floats, columns: Sequence[Column], clusters: Any) -> Table:
        """The table in which each row's class is its nearest cluster."""
        from sklearn.preprocessing import normalize

        blocks = (values[start : start + BLOCK_ROWS] for start in range(0, len(values), BLOCK_ROWS))
        return Table(
            columns=tuple(columns),
            values=values,
            labels=np.concatenate([clusters.predict(normalize(block)) for block in blocks]).astype(np.int64),
            classes=tuple(map(str, range(self.classes))),
            target="cluster",
        )


@dataclass(frozen=True, kw_only=True)
class FromFiles(Clustered):
    """The clusters do not depend on `rows`, so that tables of different sizes pose the same task."""

    population: ClassVar[int | None] = None
    """How many users are read into memory, unless `rows` asks for more."""

    rows: int | None = param(None, "keep this many users, chosen at random", at_least=2)

    def matrix(self) -> tuple[Floats, list[Column]]:
        """The users of `choose`, in its order, as float32."""
        raise NotImplementedError

    def choose(self, users: int) -> Ints:
        """Which of the users to read, in random order."""
        if self.rows is not None and self.rows > users:
            raise InputError(f"{self.name}: rows={self.rows} is more than its {users} users; ask for fewer")
        most = self.population and max(self.population, self.rows or 0)
        return np.random.default_rng(self.seed).permutation(users)[:most]

    def pivoted(self, records: Callable[[], Iterable[Any]], columns: int) -> tuple[Floats, list[Any]]:
        """`pivot` for the users of `choose`, among all who have a record."""
        return pivot(records, name=self.name, columns=columns, min_items=1, choose=self.choose)

    def load(self) -> Table:
        values, columns = self.matrix()
        clusters = self.fit_clusters(values[:_MOST_ROWS_TO_CLUSTER])
        return self.labelled(values if self.rows is None else values[: self.rows].copy(), columns, clusters)


def rating_columns(items: Sequence[object], *, decimals: int | None) -> list[Column]:
    """Ratings of 1 to 5, with 0 for "not rated"."""
    return [
        Column(name=f"item {item}", kind="numeric", bounds=(0.0, 5.0), declared=True, decimals=decimals)
        for item in items
    ]


def basket_columns(items: Sequence[object]) -> list[Column]:
    """1 for "bought" and 0 for "not bought". They are numbers, since the studies add numeric noise to them."""
    return [Column(name=f"item {item}", kind="numeric", bounds=(0.0, 1.0), declared=True, decimals=0) for item in items]
