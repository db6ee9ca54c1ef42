"""Tables with one record for each user and item: the user's own, and the stand-ins for Netflix and Purchase."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pettk.api import Column, Floats, InputError, param, suggest
from pettk_plugins.datasets.clustered import FromFiles, basket_columns, rating_columns
from pettk_plugins.datasets.files import CHUNK_ROWS, find, missing, read_chunks
from pettk_plugins.datasets.pivot import pivot, to_stars, zero_filled


def read_records(path: Path, user: str, item: str, rating: str | None = None) -> Iterator[Any]:
    """A CSV, TSV or Parquet file as DataFrames of `user`, `item` and `value`, less records with an empty cell."""
    import pandas as pd

    for chunk in _chunks(path, [user, item] if rating is None else [user, item, rating]):
        chunk = chunk.dropna()
        values = 1.0 if rating is None else pd.to_numeric(chunk[rating], errors="coerce").astype(np.float32)
        if not np.isfinite(values).all():
            raise InputError(f"column {rating!r} of {path} holds text; name a column of numbers as the rating")
        yield pd.DataFrame({"user": chunk[user].astype(str), "item": chunk[item].astype(str), "value": values})


def _chunks(path: Path, wanted: list[str]) -> Iterator[Any]:
    if path.suffix == ".parquet":
        import pyarrow.parquet

        try:
            with pyarrow.parquet.ParquetFile(path) as stored:
                _check_columns(path, wanted, stored.schema_arrow.names)
                for batch in stored.iter_batches(CHUNK_ROWS, columns=wanted):
                    yield batch.to_pandas(integer_object_nulls=True)
        except (OSError, pyarrow.ArrowException):
            raise InputError(f"cannot read {path}: it is absent, or is not a Parquet file") from None
        return
    layout = "a header row and one record a line"
    options: dict[str, Any] = {"sep": "\t" if ".tsv" in path.suffixes else ",", "dtype": str, "index_col": False}
    _check_columns(path, wanted, list(next(read_chunks(path, layout, chunksize=1, **options)).columns))
    yield from read_chunks(path, layout, usecols=wanted, keep_default_na=False, na_values=[""], **options)


def _check_columns(path: Path, wanted: list[str], present: list[str]) -> None:
    for name in wanted:
        if name not in present:
            raise InputError(f"column {name!r} is not in {path}; {suggest(name, present)}")


@dataclass(frozen=True, kw_only=True)
class LongForm(FromFiles):
    """Your own records of user, item and rating, as a table with k-means classes.

    It is built as Netflix and Purchase are. Ratings are mapped onto 1 to 5, and 0 is "not rated". With no rating
    column, a cell is 1 where there is a record.
    """

    name = "long-form"

    file: str | None = param(None, "a CSV, TSV or Parquet file with one record a line")
    user: str = param("user", "the column whose values become the rows")
    item: str = param("item", "the column whose values become the columns")
    rating: str | None = param(None, "the column of ratings, if there is one")
    low: float | None = param(None, "the lowest rating of the public scale; read from the file if not given")
    high: float | None = param(None, "the highest rating of the public scale")
    columns: int = param(1000, "keep this many of the most frequent items", at_least=1)
    min_items: int = param(1, "keep the users who have at least this many of those items", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({self.user, self.item, self.rating}) < 3:
            raise InputError(f"{self.name}: user, item and rating must name different columns")
        if (self.low is None) != (self.high is None):
            raise InputError(f"{self.name}: give both low and high, or neither")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError(f"{self.name}: low={self.low:g} must be below high={self.high:g}")

    def matrix(self) -> tuple[Floats, list[Column]]:
        if self.file is None:
            raise InputError(f"{self.name} needs a file; write file=PATH")
        path = Path(self.file).expanduser()
        values, items = pivot(
            lambda: read_records(path, self.user, self.item, self.rating),
            name=path.name,
            columns=self.columns,
            min_items=self.min_items,
            choose=self.choose,
        )
        if self.rating is None:
            return zero_filled(values), basket_columns(items)
        low = float(np.nanmin(values)) if self.low is None else self.low
        high = float(np.nanmax(values)) if self.high is None else self.high
        return to_stars(values, low, high, name=path.name), rating_columns(items, decimals=None)


@dataclass(frozen=True, kw_only=True)
class Jester(FromFiles):
    """A stand-in for Netflix: 5,000 users' ratings of 100 jokes.

    The Jester5k sample of Goldberg, Roeder, Gupta and Perkins (2001). Its scale of -10 to 10 is mapped onto 1 to 5,
    and 0 is "not rated". Results on it are not results on the Netflix Prize data.
    """

    name = "jester"

    def matrix(self) -> tuple[Floats, list[Column]]:
        if not (found := find("jester_ratings.csv", "jester_ratings.csv.gz")):
            raise missing(self.name, "jester_ratings.csv (user,item,rating)", "Jester5k in R's recommenderlab package")
        values, items = self.pivoted(lambda: read_records(found[0], "user", "item", "rating"), 100)
        return to_stars(values, -10, 10, name=self.name), rating_columns(items, decimals=None)


@dataclass(frozen=True, kw_only=True)
class Retail(FromFiles):
    """A stand-in for Purchase: which items 4,252 customers of a web shop bought.

    From Online Retail, by Chen, Sain and Guo (2012), UCI Machine Learning Repository. Results on it are not results
    on the Acquire Valued Shoppers data.
    """

    name = "retail"

    columns: int = param(599, "keep this many of the most bought items", at_least=1)

    def matrix(self) -> tuple[Floats, list[Column]]:
        if not (found := find("online_retail_baskets.csv", "online_retail_baskets.csv.gz")):
            source = "https://archive.ics.uci.edu/dataset/352/online+retail"
            raise missing(self.name, "online_retail_baskets.csv (customer,item)", source)
        values, items = self.pivoted(lambda: read_records(found[0], "customer", "item"), self.columns)
        return zero_filled(values), basket_columns(items)
