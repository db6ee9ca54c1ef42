"""The Netflix Prize ratings, from their raw files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pettk.api import Column, Floats, InputError, param
from pettk_plugins.datasets.clustered import FromFiles, rating_columns
from pettk_plugins.datasets.files import find, missing, read_chunks
from pettk_plugins.datasets.pivot import to_stars

_LAYOUT = "a `MovieID:` line before each film's `CustomerID,Rating,Date` lines"


@dataclass(frozen=True, kw_only=True)
class Netflix(FromFiles):
    """The Netflix Prize: 100,000 users' ratings of the 1,000 most rated films.

    Built as in Selvarathnam et al. 2023, from `combined_data_*.txt` or `training_set/mv_*.txt`. 0 is "not rated".
    """

    name = "netflix"
    population = 100_000

    columns: int = param(1000, "keep this many of the most rated films", at_least=1)

    def matrix(self) -> tuple[Floats, list[Column]]:
        layouts = ("combined_data_*.txt", "training_set/mv_*.txt")
        if not (paths := find(*layouts, *(f"netflix/{layout}" for layout in layouts))):
            source = "https://www.kaggle.com/datasets/netflix-inc/netflix-prize-data"
            raise missing(self.name, "combined_data_1.txt to combined_data_4.txt", source)
        values, items = self.pivoted(lambda: _records(paths), self.columns)
        return to_stars(values, 1, 5, name=self.name), rating_columns(items, decimals=0)


def _records(paths: Sequence[Path]) -> Iterator[Any]:
    types = {"user": np.int64, "value": np.float32, "date": "category"}
    for path in paths:
        film = np.nan
        # With ":" as the comment sign, a film's line reads as a number with no rating.
        for chunk in read_chunks(path, _LAYOUT, names=list(types), dtype=types, comment=":", index_col=False):
            heading = chunk["value"].isna() & chunk["date"].isna()
            films = chunk["user"].where(heading).ffill().fillna(film)
            if films.isna().any():
                raise InputError(f"cannot read {path}: it should have {_LAYOUT}")
            if len(films):
                film = films.iloc[-1]
            yield chunk.assign(item=films.astype(np.int64)).loc[chunk["value"].notna(), ["user", "item", "value"]]
