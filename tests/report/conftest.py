from dataclasses import replace

import numpy as np
import pytest

from pettk.api import Dial, Guarantee
from pettk.base.estimates import Estimate
from pettk.data.pictures import Pooled
from pettk.data.summary import DataSummary
from pettk.report.results import Results
from pettk.results.recommendation import recommend
from pettk.results.records import Cell, RunSummary
from pettk.results.subgroups import Subgroup
from pettk.risk.records import Curve, DPCheck, Exposure, Risk

METRIC = "balanced-accuracy"


def _cell(pet, params, utility, risk, **more):
    found = Risk(risk, max(risk - 0.03, 0), risk + 0.03, "lira")
    fpr = np.geomspace(0.002, 1, 30)
    exposure = Exposure(
        queries_only=False, strong=True, tpr_at_1pct_fpr=Risk(0.01 + risk / 4, 0, 0.02 + risk / 4, "lira")
    )
    fields = {
        "pet": pet,
        "pet_params": params,
        "pet_label": " ".join([pet, *(f"{key}={value:g}" for key, value in params.items())]),
        "model": "forest",
        "model_params": {"trees": 100},
        "model_label": "forest",
        "dial": Dial("epsilon", "lower", (0.01, 1000), "ε") if "epsilon" in params else None,
        "status": "ok",
        "utility": {METRIC: Estimate(utility, utility - 0.03, utility + 0.03)},
        "attacks": {"lira": {"advantage": Estimate(found.value, found.low, found.high)}},
        "risk": found,
        "subgroups": {"sex": {"f": Subgroup(rows=400, utility={METRIC: Estimate(0.6, 0.5, 0.7)}, risk=found)}},
        "model_risk": found,
        "model_exposure": exposure,
        "roc": {"lira": Curve(tuple(fpr.tolist()), tuple((fpr ** (1 - risk)).tolist()))},
    }
    return Cell(**fields | more)


@pytest.fixture(scope="session")
def made_up():
    """made_up(name) gives results with every sort of cell, in which each name that a user controls holds `name`."""

    def make(name="plain", families=1, change=lambda cell: cell, **run):
        cells = [_cell("none", {}, 0.8, 0.6, baseline=True)]
        for family in range(families):
            for step, epsilon in enumerate((0.1, 1.0, 10.0, 100.0)):
                claim = Guarantee(
                    kind="dp", epsilon=epsilon, delta=0.0, neighbours="replace", caveats=("bounds-from-data", name)
                )
                utility, risk = 0.5 + 0.07 * step - 0.001 * family, 0.005 * 3**step + 0.001 * family
                cells.append(
                    _cell(f"{name}{family % 7}:{family}", {"epsilon": epsilon}, utility, risk, guarantee=claim)
                )
        check = DPCheck(advantage_ceiling=0.05, epsilon_claimed=0.1, epsilon_lower_bound=2.0, violated=True)
        claim = Guarantee(kind="dp", epsilon=0.1, delta=0.0, neighbours="replace")
        cells.append(_cell("liar", {"epsilon": 0.1}, 0.79, 0.5, guarantee=claim, dp_check=check))
        for status in ("failed", "incompatible"):
            cells.append(Cell(pet="odd", pet_params={}, model=name, model_params={}, status=status, reason=name))
        data = DataSummary(
            rows=1000,
            name=name,
            target=name,
            classes={name: 300, "other": 700},
            columns={name: "numeric", "city": "categorical"},
            dropped={f"{name} id": "identifier"},
            warnings=(name,),
            fingerprint="0123abcd",
        )
        summary = RunSummary(
            headline=METRIC, majority={METRIC: 0.5}, positive=name, command=name, date="2031-01-31", **run
        )
        pooled = Pooled(
            counts={name: {name: 700, "b": 300}, "city": {"x": 500, "y": 500}}, dependence={name: {"city": 0.4}}
        )
        data, cells[1] = replace(data, pooled=pooled), replace(cells[1], pooled=pooled)
        cells = tuple(map(change, cells))
        return Results(data=data, run=summary, cells=cells, recommendation=recommend(cells, data, summary))

    return make


def _private(pet, epsilon, utility, risk, neighbours="replace", **more):
    claim = Guarantee(kind="dp", epsilon=epsilon, delta=0.0, neighbours=neighbours, caveats=("row-count-public",))
    return _cell(pet, {"epsilon": epsilon}, utility, risk, guarantee=claim, portable=True, **more)


def _tables(pet, params, utility, risk):
    """One release, with a forest and with a logistic regression."""
    made = _cell(pet, params, utility, risk, publishes=True)
    made = replace(made, table_risk=made.risk, table_exposure=replace(made.model_exposure, copies_rows=False))
    lower = {METRIC: Estimate(utility - 0.004, utility - 0.034, utility + 0.026)}
    return made, replace(made, model="logistic", model_label="logistic", model_params={}, utility=lower)


@pytest.fixture(scope="session")
def kinds(made_up):
    """Results of a screened panel with ties, of a search with a goal, and of a run in which nothing qualifies."""
    plain = made_up()
    data, run = plain.data, replace(plain.run, unitless=(METRIC,), data_options={"data": "my rows.csv", "target": "y"})
    baselines = [
        _cell("none", {}, 0.8, 0.6, baseline=True),
        _cell("none", {}, 0.83, 0.2, baseline=True, model="logistic", model_label="logistic", model_params={}),
    ]

    def results(cells, run, data=data, **options):
        return Results(data=data, run=run, cells=tuple(cells), recommendation=recommend(cells, data, run, **options))

    panel = [
        *baselines,
        _private("dp:logistic", 10.0, 0.796, 0.02),
        _private("dp:sgd", 0.5, 0.66, 0.056, "add-remove").as_screened(),
        _private("dp:sgd", 0.25, 0.55, 0.0, "add-remove").as_screened(),
        _private("dp:sgd", 10.0, 0.8, 0.03, "add-remove"),
        _private("dp:forest", 0.6, 0.7, 0.01, sample=400),
        *_tables("synthetic:cart", {"smoothing": 5}, 0.795, 0.1),
        *(cell.as_screened() for cell in _tables("anonymize:mondrian", {"k": 5}, 0.78, 0.9)),
    ]
    tried = [_private("dp:sgd", epsilon, 0.62 + 0.04 * at, 0.01 + 0.02 * at, "add-remove", stage="tried")
             for at, epsilon in enumerate((0.1, 0.2, 0.5, 1.0, 4.0))]  # fmt: skip
    rival = _private("dp:logistic", 5.0, 0.76, 0.11, stage="tried")
    barred = dict.fromkeys((2, 3, 4), ("goal", f"it may keep only 80% of the {METRIC}, where the goal is 90%"))
    barred |= dict.fromkeys((0, 1, 6, 7), ("unconfirmed", "it was not confirmed on fresh splits"))
    hebrew = made_up("גיל (שנים/חודשים) 2")
    return {
        "panel": results(panel, run),
        "search": results([*baselines, *tried, rival], replace(run, kind="search", min_utility=0.9), barred=barred),
        "refused": results([*baselines, *_tables("synthetic:cart", {}, 0.7, 0.3)], hebrew.run, hebrew.data),
    }
