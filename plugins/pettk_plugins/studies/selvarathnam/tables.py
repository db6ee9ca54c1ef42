"""What ran, on which data, with which guarantee."""

from collections import Counter

from pettk.api import Cell, Row
from pettk_plugins.studies.selvarathnam.protocol import IMPROVED, LATER_STAGES, MODELS, PLAIN
from pettk_plugins.studies.selvarathnam.sweeps import Sweep, Sweeps


def tables(sweeps: Sweeps) -> dict[str, list[Row]]:
    return {"table-2": _ticks(sweeps), "baselines": _baselines(sweeps), "guarantees": _guarantees(sweeps)}


def notes(sweeps: Sweeps) -> list[str]:
    protocol = sweeps.protocol
    return [
        f"The data is {sweeps.data('laplace')} and {sweeps.data('baskets')}.",
        f"There are {protocol.repeats} rounds ({protocol.side_repeats} in Figure 6), and the models have "
        f"{protocol.epochs} epochs and {protocol.trees} trees.",
        "As in the paper, noise in the data leaves the labels as they are, so its ε covers the features only.",
        "ε is the one asked for. Above about 8, the classic Gaussian formula gives a larger one: see guarantees.csv.",
    ]


def _sweeps(sweeps: Sweeps, model: str) -> dict[str, Sweep]:
    improved = "mechanisms" if model == "naive-bayes" else "other-models"
    return {
        **{f"input:{noise}": sweeps.input_noise(noise, model) for noise in PLAIN},
        **{f"input:{noise}": sweeps.input_noise(noise, model, experiment=improved) for noise in IMPROVED},
        LATER_STAGES[model]: sweeps.later_stage(model),
    }


def _ticks(sweeps: Sweeps) -> list[Row]:
    """Each tick of the paper's Table II, with how its cells ended."""
    rows: list[Row] = []
    for model, name in MODELS.items():
        for pet, sweep in _sweeps(sweeps, model).items():
            statuses = Counter(cell.status for cell in sweep.cells.values())
            accuracy = sweep.points("accuracy")
            rows.append(
                {"model": name, "PET": pet, "cells": ", ".join(f"{n} {status}" for status, n in statuses.items())}
                | {f"accuracy on real rows at ε = {at:g}": accuracy.get(at) for at in (0.01, 1.0, 1000.0)}
            )
    return rows


def _baselines(sweeps: Sweeps) -> list[Row]:
    """What each accuracy loss is relative to."""
    return [
        {
            "experiment": name,
            "data": results.data.name,
            "model": MODELS[cell.model],
            "majority class": results.data.majority_accuracy,
            "accuracy": cell.utility.get("accuracy"),
            "advantage by max-posterior": cell.attacks.get("max-posterior", {}).get("advantage"),
            "advantage by LiRA": cell.attacks.get("lira", {}).get("advantage"),
        }
        for name, results in sweeps.results.items()
        if name.startswith(("laplace", "baskets", "classes", "size")) and name.endswith("-real")
        for cell in results.cells
        if cell.baseline
    ]


def _guarantees(sweeps: Sweeps) -> list[Row]:
    cells: dict[tuple[str, float], Cell] = {
        (pet, epsilon): cell
        for model in MODELS
        for pet, sweep in _sweeps(sweeps, model).items()
        for epsilon, cell in sweep.cells.items()
        if cell.status == "ok"
    }
    return [
        {
            "PET": pet,
            "ε asked for": epsilon,
            "guarantee": cell.guarantee.comparable.summary,
            "neighbours": cell.guarantee.neighbours,
            "caveats": ", ".join(cell.guarantee.caveats),
        }
        for (pet, epsilon), cell in sorted(cells.items())
    ]
