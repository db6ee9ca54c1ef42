"""The cells of a run as a flat table."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pettk.api import Cell, Estimate, Results, format_value
from pettk_plugins.reports.verdicts import rules

_FORMULA_STARTS = ("=", "+", "-", "@")


def cells_frame(results: Results) -> pd.DataFrame:
    """One row a cell. Columns of one sort stand together, whichever cell first has them."""
    cells = results.cells
    sorts = [
        [_identity(cell) for cell in cells],
        [_figures(cell.utility) for cell in cells],
        [_risks(cell) for cell in cells],
        [_verdict(results, index) for index in range(len(cells))],
        [_parameters(cell) for cell in cells],
        [_attacks(cell) for cell in cells],
        [{f"details/{name}": value for name, value in cell.details.items()} for cell in cells],
        [{f"seconds/{name}": value for name, value in cell.seconds.items()} for cell in cells],
    ]
    index = pd.RangeIndex(len(cells), name="cell")
    return pd.concat([pd.DataFrame(rows, index=index) for rows in sorts], axis=1)


def cells_csv(results: Results) -> str:
    """The frame as CSV, in which no text can run as a formula."""
    return cells_frame(results).map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def _identity(cell: Cell) -> dict[str, Any]:
    measured = cell.status == "ok"
    return {
        "pet": cell.pet,
        "pet_label": cell.pet_label or cell.pet,
        "model": cell.model,
        "model_label": cell.model_label or cell.model,
        "status": cell.status,
        "reason": cell.reason,
        "guarantee": cell.guarantee.comparable.summary if measured else None,
        "caveats": "; ".join(cell.guarantee.caveats) if measured else None,
        "epsilon": cell.epsilon if measured and cell.epsilon < math.inf else math.nan,
        "tested_on": cell.tested_on,
        "screened": cell.screened,
        "sample": cell.sample,
    }


def _parameters(cell: Cell) -> dict[str, Any]:
    sides = {"pet": cell.pet_params, "model": cell.model_params}
    return {
        f"{side}/{name}": format_value(value) if isinstance(value, tuple | list) else value
        for side, params in sides.items()
        for name, value in params.items()
    }


def _figures(estimates: Mapping[str, Estimate], *, at_least: bool = False) -> dict[str, Any]:
    """A figure that is only a lower bound stands as the lower end, and has no value to be sorted by."""
    row: dict[str, Any] = {}
    for name, found in estimates.items():
        value, low, high = (math.nan, found.value, 1) if at_least else (found.value, found.low, found.high)
        row |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return row


def _risks(cell: Cell) -> dict[str, Any]:
    risks = {"risk": cell.risk, "model_risk": cell.model_risk, "table_risk": cell.table_risk}
    row = dict.fromkeys(("risk", "risk_low", "risk_high"), math.nan) | {
        "risk_attack": cell.risk.attack if cell.risk else None
    }
    row |= _figures({name: risk for name, risk in risks.items() if risk}, at_least=cell.screened)
    for side, exposure in (("model", cell.model_exposure), ("table", cell.table_exposure)):
        if exposure:
            tails = {name: getattr(exposure, name) for name in ("tpr_at_1pct_fpr", "unique_rows", "inference")}
            row |= _figures({f"{side}_{name}": risk for name, risk in tails.items() if risk}, at_least=cell.screened)
            if exposure.copies_rows is not None:
                row |= {"copies_rows": exposure.copies_rows, "copied_rows": exposure.copied_rows}
                row |= {"matched_members": exposure.matched_members, "matched_by_chance": exposure.matched_by_chance}
    if cell.dp_check:
        row |= {"epsilon_lower_bound": cell.dp_check.epsilon_lower_bound, "dp_violated": cell.dp_check.violated}
    return row


def _attacks(cell: Cell) -> dict[str, Any]:
    return _figures(
        {f"{attack}/{name}": value for attack, found in cell.attacks.items() for name, value in found.items()}
    )


def _verdict(results: Results, index: int) -> dict[str, Any]:
    advice = results.recommendation
    return {
        "recommended": index == advice.cell,
        "tie": index in advice.ties,
        "tie_break": dict(zip(advice.ties, advice.tie_breaks, strict=False)).get(index),
        "frontier": index in advice.frontier,
        "ruled_out": "; ".join(advice.objections(index)),
        "rules": " ".join(dict.fromkeys(rules(results, index))),
        "warnings": " ".join(results.cells[index].warnings),
    }
