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
