"""ACTGAN against SDV's CTGAN at its defaults: the time to fit and sample, and the AUC of a forest on the release."""

import time
import warnings

import joblib
import numpy as np
import pandas as pd
from harness import Comparison
from measure_synthesis import load
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from pettk.api import fit_estimator, read_table
from pettk.components.specs import resolve_one
from pettk.protocol.rounds import make_rounds


def sdv_ctgan(train, seed):
    """SDV's defaults, in one process."""
    import torch
    from sdv.metadata import Metadata
    from sdv.single_table import CTGANSynthesizer

    cells, numeric = np.column_stack([train.values, train.labels]), [*train.numeric, False]
    frame = pd.DataFrame({f"c{j}": c if numeric[j] else c.astype(str) for j, c in enumerate(cells.T)})
    kinds = {name: {"sdtype": "numerical" if numeric[j] else "categorical"} for j, name in enumerate(frame)}
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    with warnings.catch_warnings(), joblib.parallel_config("sequential"):
        warnings.simplefilter("ignore")
        synthesizer = CTGANSynthesizer(Metadata.load_from_dict({"tables": {"t": {"columns": kinds}}}))
        synthesizer.fit({"t": frame})
        made = synthesizer.sample(len(train))["t"].to_numpy().astype(float)
    return train.with_rows(made[:, :-1], made[:, -1])


def auc_on(test, release):
    return roc_auc_score(test.labels, fit_estimator(RandomForestClassifier(random_state=0), release)(test)[:, 1])


def _timed(job, *arguments):
    start = time.perf_counter()
    result = job(*arguments)
    return result, time.perf_counter() - start


def compare():
    import sdv.single_table  # noqa: F401
    import torch

    torch.set_num_threads(1)
    for name, title in (("pima", "Pima"), ("german-credit", "German credit")):
        file, target = load(name)
        table = read_table(file, target=target)
        (members,) = make_rounds(table, repeats=1, train_fraction=0.5, seed=0).members
        train, test = table.take(members).narrowed(), table.take(~members)
        # One step first, so that neither side is timed while torch loads its optimisers.
        resolve_one("pets", "synthetic:actgan steps=1").release(train, np.random.default_rng(0))
        with threadpool_limits(1):
            release, ours = _timed(resolve_one("pets", "synthetic:actgan").release, train, np.random.default_rng(0))
            peer, theirs = _timed(sdv_ctgan, train, 0)
        our_auc, their_auc = auc_on(test, release.table), auc_on(test, peer)
        yield Comparison(
            job=f"ACTGAN, {title}",
            against="SDV CTGAN, defaults",
            ours=ours,
            theirs=theirs,
            target=3,
            condition=bool(our_auc > their_auc),
            note=f"AUC {our_auc:.3f} against {their_auc:.3f}",
        )
