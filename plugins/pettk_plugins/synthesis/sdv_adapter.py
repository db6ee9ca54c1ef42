"""CTGAN, TVAE and the Gaussian copula. They come from SDV, which no other module imports."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pettk.api import Floats, Incompatible, Release, Table, current_device, param
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.repair import at_real_balance, safe_limits, with_real_missing_rates
from pettk_plugins.synthesis.synthesizer import Synthesizer, as_table, draw_labels

_TABLE = "rows"
_FEWEST_ROWS = 10
_PAC = 10
"""CTGAN's critic judges rows in packs of this many, so a batch is a multiple of it."""
_GLOBAL_STATE = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class _FromSDV(Synthesizer):
    requires = ("sdv", "torch", "sklearn")
    _class_name: ClassVar[str]

    def _options(self, rows: int) -> dict[str, Any]:
        return {}

    def release(self, train: Table, rng: Generator) -> Release:
        if len(train) < _FEWEST_ROWS:
            raise Incompatible(f"{self.name} needs {_FEWEST_ROWS} training rows, and there are {len(train)}")
        shares = PersonWeights.of(train, 1.0, rng).shares(train.labels, len(train.classes))
        labels = draw_labels(shares, self.rows or len(train), rng)
        with _contained(rng):
            values, relabelled = at_real_balance(self._fit(train, rng), train, labels, rng)
        values = with_real_missing_rates(values, train, rng).clip(*safe_limits(train, rng))
        return Release(as_table(train, values, labels), details={"rows-relabelled": relabelled})

    def _fit(self, train: Table, rng: Generator) -> Callable[[int], Floats]:
        """A function that makes rows, with the label as their last column.

        SDV sees numbered columns of stated kinds and no text, so it cannot take a column for names and invent some.
        """
        import pandas as pd
        from sdv import single_table
        from sdv.metadata import Metadata

        real = np.column_stack([train.values, train.labels]).astype(np.float64)
        numeric = [*train.numeric, False]
        modelled = [j for j, cells in enumerate(real.T) if len(np.unique(cells)) > 1] or [real.shape[1] - 1]
        frame = pd.DataFrame({f"c{j}": real[:, j] if numeric[j] else real[:, j].astype(str) for j in modelled})
        kinds = {f"c{j}": {"sdtype": "numerical" if numeric[j] else "categorical"} for j in modelled}
        metadata = Metadata.load_from_dict({"tables": {_TABLE: {"columns": kinds}}})
        synthesizer = getattr(single_table, self._class_name)(metadata, **self._options(len(train)))
        synthesizer.fit({_TABLE: frame})
        # Left alone, SDV samples from one fixed seed, and it has no public way to give another.
        synthesizer._set_random_state(int(rng.integers(2**32)))

        def sample(rows: int) -> Floats:
            made = np.tile(real[0], (rows, 1))
            made[:, modelled] = synthesizer.sample(rows)[_TABLE][list(kinds)].to_numpy().astype(np.float64)
            return made

        return sample


@contextmanager
def _contained(rng: Generator) -> Iterator[None]:
    """Seed the global random states that SDV trains from and put them back after; keep it quiet and to one process."""
    import joblib
    import torch

    device = torch.device(current_device())
    gpus = [device] if device.type == "cuda" else []
    with (
        _GLOBAL_STATE,
        # SDV takes no device and trains on the current GPU. With -1, this does nothing.
        torch.cuda.device(device if gpus else -1),
        torch.random.fork_rng(gpus),
        joblib.parallel_config("sequential"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(int(rng.integers(2**32)))  # noqa: NPY002
        # `torch.manual_seed` would seed every GPU, and only the one in use is put back.
        torch.default_generator.manual_seed(seed := int(rng.integers(2**63)))
        if gpus:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002


@dataclass(frozen=True, kw_only=True)
class _Network(_FromSDV):
    epochs: int = param(300, "Passes over the rows.", at_least=1)
    batch_size: int | None = param(
        None, "Rows a step, rounded up to tens; by default a quarter of the rows, and 500 at most.", at_least=1
    )

    def _options(self, rows: int) -> dict[str, Any]:
        # SDV's own batch of 500 leaves a small table one step an epoch, which is too little training.
        batch = -(-self.batch_size // _PAC) if self.batch_size else np.clip(rows // 4, 2 * _PAC, 500) // _PAC
        return {"epochs": self.epochs, "batch_size": max(int(batch), 1) * _PAC, "enable_gpu": current_device() != "cpu"}


@dataclass(frozen=True, kw_only=True)
class CTGAN(_Network):
    """SDV's conditional tabular GAN (Xu et al. 2019)."""

    name = "synthetic:ctgan"
    title = "synthesis by a neural network"
    effort = (5, 15)
    _class_name = "CTGANSynthesizer"


@dataclass(frozen=True, kw_only=True)
class TVAE(_Network):
    """SDV's tabular variational autoencoder (Xu et al. 2019)."""

    name = "synthetic:tvae"
    title = "synthesis by a neural network"
    effort = (3, 5)
    _class_name = "TVAESynthesizer"


@dataclass(frozen=True, kw_only=True)
class Copula(_FromSDV):
    """SDV's Gaussian copula (Patki, Wedge and Veeramachaneni 2016)."""

    name = "synthetic:copula"
    title = "synthesis from correlations"
    _class_name = "GaussianCopulaSynthesizer"
