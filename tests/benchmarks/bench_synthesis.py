"""ACTGAN against SDV's CTGAN at its defaults: the time to fit and sample, and the AUC of a forest on the release."""

import time

import numpy as np
from harness import Comparison
from measure_synthesis import auc_on, halves, load, sdv_ctgan
from threadpoolctl import threadpool_limits

from pettk.components.specs import resolve_one


def _timed(job, *arguments):
    start = time.perf_counter()
    result = job(*arguments)
    return result, time.perf_counter() - start


def compare():
    import sdv.single_table  # noqa: F401
    import torch

    torch.set_num_threads(1)
    for name, title in (("pima", "Pima"), ("german-credit", "German credit")):
        train, test = next(halves(load(name), 1))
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
