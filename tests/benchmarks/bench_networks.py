"""Stacked networks against a plain torch loop, and DP-SGD against Opacus and against no privacy."""

import time
import warnings

import numpy as np
import torch
from harness import Comparison, data_file, seconds
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from pettk.api import Column, Encoder, Table
from pettk.data.loading import load_table
from pettk.data.options import TableOptions
from pettk.protocol.rounds import make_rounds
from pettk_plugins.networks.dp_sgd import DPSGD
from pettk_plugins.networks.models import Funnel, Wide
from pettk_plugins.networks.opacus_import import import_opacus

RATES = (0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5)


def compare():
    torch.set_num_threads(1)
    yield from private_epoch()
    yield funnel_fits()


def cpu_seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def plain_fit(model, table):
    """The usual loop, without a DataLoader, which would only slow it."""
    encoder = Encoder.fit(table)
    rows, labels = torch.from_numpy(encoder.transform(table)), torch.from_numpy(table.labels).float()
    module = model.module(encoder.width, 2)
    adam = torch.optim.Adam(module.parameters(), lr=model.learning_rate)
    for _ in range(model.epochs):
        for batch in torch.randperm(len(rows)).split(model.batch_size):
            adam.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(module(rows[batch])[:, 0], labels[batch]).backward()
            adam.step()
    return lambda test: (module(torch.from_numpy(encoder.transform(test)))[:, 0] > 0).numpy()


def funnel_fits():
    table = load_table(data_file("pima.csv"), TableOptions(target="Outcome")).table
    members = make_rounds(table, repeats=8, train_fraction=0.7, seed=0).members
    splits = [(table.take(chosen), table.take(~chosen)) for chosen in members]
    runs = [(Funnel(learning_rate=rate), train, test) for rate in RATES for train, test in splits]
    ours, theirs = [], []

    def stacked():
        jobs = [(model, train, np.random.default_rng(seed)) for seed, (model, train, _) in enumerate(runs)]
        ours[:] = [lambda test, fitted=fitted: fitted(test).argmax(axis=1) for fitted in Funnel.fit_many(jobs)]

    def accuracy(predictors):
        return np.mean([np.mean(p(test) == test.labels) for p, (*_, test) in zip(predictors, runs, strict=True)])

    torch.manual_seed(0)
    plain_fit(Funnel(epochs=1), splits[0][0])  # torch's optimisers import more on first use.
    return Comparison(
        job="64 mlp:funnel fits (8 rates x 8 rounds), Pima",
        against="a plain torch loop",
        ours=seconds(stacked, repeats=2),
        theirs=seconds(lambda: theirs.extend(plain_fit(model, train) for model, train, _ in runs)),
        target=20,
        condition=accuracy(ours) >= accuracy(theirs) - 0.01,
        note=f"accuracy {accuracy(ours):.3f} against {accuracy(theirs):.3f}",
    )


def private_epoch(epochs=10, repeats=20):
    """4000 rows in batches of 200. CPU times. Ours include the encoding; nobody's includes the search for σ."""
    rng = np.random.default_rng(0)
    table = Table(
        columns=tuple(Column(name=f"x{j}", kind="numeric", bounds=(0, 1)) for j in range(600)),
        values=rng.random((4000, 600), dtype=np.float32),
        labels=rng.integers(20, size=4000),
        classes=tuple(map(str, range(20))),
        target="y",
    )
    model = Wide(epochs=epochs, l2=0)
    private = DPSGD().adapt(model)
    rows = torch.from_numpy(Encoder.from_domain(table.columns).transform(table))
    module = model.module(600, 20)
    with warnings.catch_warnings(action="ignore"):
        module, adam, loss, loader = (
            import_opacus()
            .PrivacyEngine(accountant="rdp")
            .make_private(
                module=module,
                optimizer=torch.optim.Adam(module.parameters(), lr=model.learning_rate),
                criterion=nn.CrossEntropyLoss(),
                data_loader=DataLoader(TensorDataset(rows, torch.from_numpy(table.labels)), batch_size=200),
                noise_multiplier=1.0,
                max_grad_norm=1.0,
                grad_sample_mode="ghost",
            )
        )

    def ghost():
        with warnings.catch_warnings(action="ignore"):
            for _ in range(epochs):
                for batch, labels in loader:
                    adam.zero_grad()
                    loss(module(batch), labels).backward()
                    adam.step()

    # In turns, so that a change in the machine's load meets all three.
    jobs = (lambda: private.fit(table, rng), ghost, lambda: model.fit(table, rng))
    ours, opacus, plain = np.min([[cpu_seconds(job) for job in jobs] for _ in range(repeats)], axis=0) / epochs
    job = "a DP-SGD epoch, 600-256-256-20"
    yield Comparison(job=job, against="Opacus ghost clipping", ours=ours, theirs=opacus, target=2.5)
    note = f"{ours / plain:.2f} times the time"
    yield Comparison(job=job, against="no privacy", ours=ours, theirs=plain, target=1 / 1.5, note=note)
