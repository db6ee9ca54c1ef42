"""The Acquire Valued Shoppers baskets, from their raw file or from the table of Shokri et al. 2017."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pettk.api import Column, Floats, InputError, param
from pettk_plugins.datasets.clustered import BLOCK_ROWS, FromFiles, basket_columns
from pettk_plugins.datasets.files import find, missing, read_chunks
from pettk_plugins.datasets.long_form import read_records
from pettk_plugins.datasets.pivot import zero_filled


@dataclass(frozen=True, kw_only=True)
class Purchase(FromFiles):
    """Acquire Valued Shoppers: which of 599 kinds of product 200,000 shoppers bought.

    Built as in Selvarathnam et al. 2023, from `transactions.csv`, or from the `dataset_purchase` of Shokri et al.
    2017, whose own labels are left out.
    """

    name = "purchase"
    population = 200_000

    columns: int = param(599, "keep this many of the most bought kinds of product", at_least=1)

    def matrix(self) -> tuple[Floats, list[Column]]:
        names = ("dataset_purchase", "transactions.csv", "transactions.csv.gz")
        if not (found := find(*names, *(f"purchase/{name}" for name in names))):
            source = "https://www.kaggle.com/c/acquire-valued-shoppers-challenge/data"
            raise missing(self.name, "transactions.csv or dataset_purchase", source)
        if found[0].name == "dataset_purchase":
            return self._from_wide(found[0])
        values, items = self.pivoted(lambda: read_records(found[0], "id", "category"), self.columns)
        return zero_filled(values), basket_columns(items)

    def _from_wide(self, path: Path) -> tuple[Floats, list[Column]]:
        layout = "a label and then 0s and 1s on each line"
        blocks = []
        for chunk in read_chunks(path, layout, chunksize=BLOCK_ROWS, header=None, dtype=np.int64):
            block = chunk.to_numpy()[:, 1:]
            if not block.size or block.min() < 0 or block.max() > 1:
                raise InputError(f"cannot read {path}: it should have {layout}")
            blocks.append(block.astype(bool))
        bought = np.concatenate(blocks)
        items = np.sort(np.argsort(-bought.sum(axis=0), kind="stable")[: self.columns])
        return bought[np.ix_(self.choose(len(bought)), items)].astype(np.float32), basket_columns((items + 1).tolist())
