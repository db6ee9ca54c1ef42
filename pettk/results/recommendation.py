"""From measured cells to one choice: who qualifies, the frontier, and ties."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from pettk.base.errors import listed
from pettk.data.summary import DataSummary
from pettk.protocol.settings import DEFAULT_MAX_RISK
from pettk.results import advice
from pettk.results.records import Cell, Limits, Recommendation, RunSummary

_MAX_TPR = 0.05
_ROUNDING = 1e-9
"""A constant guess has an interval of no width, and the mean of its rounds can round to just above 1 / classes."""
_BASELINE = "it is the unprotected baseline"


def limits_for(max_risk: float | None, require: str | None) -> Limits:
    """The limits that follow from the user's options. Inference is an advantage too, so it shares `max_risk`."""
    max_risk = DEFAULT_MAX_RISK if max_risk is None else float(max_risk)
    return Limits(
        max_risk=max_risk,
        max_tpr_at_1pct_fpr=max(_MAX_TPR, round(max_risk / 3, 3)),
        max_inference=max_risk,
        require=require,
    )


def recommend(
    cells: Sequence[Cell],
    data: DataSummary,
    run: RunSummary,
    *,
    max_risk: float | None = None,
    require: str | None = None,
    barred: Mapping[int, str] | None = None,
) -> Recommendation:
    """The most useful cell that meets every limit at the upper end of its intervals, with the reason.

    `barred` has, by cell, why a search does not put it forward.
    """
    limits = limits_for(max_risk, require)
    metric = run.headline or ""
    ruled_out = tuple(
        _with_bar(cell, objections(cell, data, run, limits), (barred or {}).get(i)) for i, cell in enumerate(cells)
    )
    qualified = [i for i, why in enumerate(ruled_out) if not why]
    ranking = [name for name in run.ranking if all(cells[i].figure(name) for i in qualified)]
    qualified.sort(key=lambda i: (-_worth(cells[i], run, ranking), _worst_risk(cells[i])))
    chosen, closest, command, next_command = None, None, None, None
    next_steps: tuple[str, ...] = ()
    ties: tuple[int, ...] = ()
    if qualified:
        chosen = qualified[0]
        ties = tuple(i for i in qualified[1:] if _tied(cells[chosen], cells[i], run, ranking))
        reason = advice.reason(cells[chosen], cells, run, limits, ranking[1:])
        command = advice.command(cells[chosen], data, run)
        notes = list(advice.notes_on_choice(cells[chosen], [cells[i] for i in ties], run, limits))
        if run.share != "model":
            notes += advice.weaknesses(cells[chosen], cells, run)
        if run.share is None and not cells[chosen].publishes and any(cell.publishes for cell in cells):
            notes.append(advice.note_on_tables(next((cells[i] for i in qualified if cells[i].publishes), None)))
    else:
        closest = _closest(cells, data, run, limits)
        reason = advice.refusal(cells, closest, ruled_out, run, limits)
        notes = [] if closest is None else list(advice.notes_on_closest(cells[closest], limits))
        next_steps, next_command = advice.next_steps(cells, closest, data, run, limits)
    notes += advice.notes_on_run(run)
    safe = [cell for cell, why in zip(cells, ruled_out, strict=True) if why == (_BASELINE,)]
    if safe and run.share is None:
        notes.append(advice.note_on_baselines(safe))
    return Recommendation(
        cell=chosen,
        reason=reason,
        command=command,
        notes=tuple(notes),
        next_steps=next_steps,
        next_command=next_command,
        frontier=frontier_of(cells, run, metric),
        ties=ties,
        closest=closest,
        limits=limits,
        ruled_out=ruled_out,
    )


def objections(cell: Cell, data: DataSummary, run: RunSummary, limits: Limits) -> tuple[str, ...]:
    if cell.status != "ok":
        return ("it failed" if cell.status == "failed" else f"it is {cell.status}",)
    return (*_unwanted(cell, data, run, limits), *unsafe(cell, run, limits), *_useless(cell, run))


def _with_bar(cell: Cell, found: tuple[str, ...], bar: str | None) -> tuple[str, ...]:
    """A search attacks only the settings that it may recommend, so that is why another's risk is unknown."""
    if not bar or cell.status != "ok" or (cell.baseline and found):
        return found
    return (bar,) if cell.risk is None else found if found and "confirmed" in bar else (bar, *found)


def _unwanted(cell: Cell, data: DataSummary, run: RunSummary, limits: Limits) -> Iterator[str]:
    """Why the cell is not the sort of thing that the user asked for."""
    if cell.baseline and run.share != "model":
        yield _BASELINE
    elif run.share == "table" and not cell.publishes:
        yield "it yields no table to publish"
    if limits.require and cell.guarantee.kind != limits.require:
        yield f"it has no {'DP' if limits.require == 'dp' else limits.require} guarantee"
    elif limits.require == "dp" and cell.guarantee.partial:
        yield "its ε does not cover a whole row"
    elif limits.require == "dp" and (cell.guarantee.delta or 0) * data.rows * run.train_fraction >= 1:
        yield f"its δ of {cell.guarantee.delta:.2g} is large enough to let a row be published as it is"


def unsafe(cell: Cell, run: RunSummary, limits: Limits) -> Iterator[str]:
    """Why the attacks do not show the cell to be within the limits."""
    if cell.dp_check and cell.dp_check.violated:
        yield "the attacks disprove its DP claim"
    if cell.guarantee.k == 1:
        yield "at k=1 it protects nothing"
    if cell.links_rows and not cell.links_read and run.share != "model" and not cell.assumption(run):
        yield "its table links a person's rows, and no attack read those links"
    if cell.errors:
        yield f"{listed(list(cell.errors))} broke on it"
    if cell.risk is None:
        yield "its risk is unknown"
        return
    if cell.assumption(run):
        for name in run.limited:
            if (high := cell.linkage[name].high) > limits.max_risk:
                yield f"through the quasi-identifiers, {name} may be {advice.above(high, limits.max_risk)}"
        return
    if cell.risk.high > limits.max_risk:
        yield f"its risk may be {advice.above(cell.risk.high, limits.max_risk)}"
    for side, exposure in cell.exposures(run.share).items():
        # Where only the table is shared, the model is just one more way to attack it.
        needed = side == "table" or run.share != "table"
        if needed and not (exposure and exposure.strong):
            yield f"no strong attack ran on its {side}"
        elif exposure and side == "table" and exposure.copies_rows is None:
            yield "its table was not tested for copied rows"
        if exposure is None:
            continue
        if exposure.copies_rows:
            yield "its table copies real rows"
        for name, found, limit in (
            ("TPR at 1% FPR", exposure.tpr_at_1pct_fpr, limits.max_tpr_at_1pct_fpr),
            ("inference risk", exposure.inference, limits.max_inference),
        ):
            if found and found.high > limit:
                yield f"its {side}'s {name} may be {advice.above(found.high, limit)}"


def _useless(cell: Cell, run: RunSummary) -> Iterator[str]:
    """Why the cell is not shown to predict anything about real rows, or its rows make no sense."""
    yield from advice.unfitness(cell, run)
    if cell.tested_on == "released":
        yield "it was tested on released data, not on real rows"
    metric = run.usefulness or run.headline
    if metric not in cell.utility or metric not in run.majority or not cell.figure(run.headline):
        why = cell.skipped.get(metric or "") or cell.skipped.get(run.headline or "")
        yield "its utility is unknown" + f" ({why})" * bool(why)
    elif cell.utility[metric].low <= run.majority[metric] + _ROUNDING:
        yield f"it is not clearly better than {run.guess.removeprefix('always guessing ')}"


def _worth(cell: Cell, run: RunSummary, ranking: Sequence[str]) -> float:
    return sum(run.oriented(metric, found).value for metric in ranking if (found := cell.figure(metric)))


def _worst_risk(cell: Cell) -> float:
    return cell.risk.high if cell.risk else math.inf


def frontier_of(cells: Sequence[Cell], run: RunSummary, metric: str) -> tuple[int, ...]:
    """The cells that no other beats in both the risk of what is handed over and this metric, by rising risk."""
    utility = {i: run.oriented(metric, found) for i, cell in enumerate(cells) if (found := cell.figure(metric))}
    points = sorted(
        (risk.value, -found.value, i) for i, found in utility.items() if (risk := cells[i].risk_of(run.share))
    )
    kept: list[tuple[float, float, int]] = []
    for point in points:
        if not kept or point[1] < kept[-1][1] or point[:2] == kept[-1][:2]:
            kept.append(point)
    return tuple(i for _, _, i in kept)


def _tied(best: Cell, other: Cell, run: RunSummary, ranking: Sequence[str]) -> bool:
    """By the paired difference. Stored cells have no draws to pair, so overlapping intervals stand in."""
    metric = run.headline or ""
    gaps = [best.draws[name] - other.draws[name] for name in ranking if name in best.draws and name in other.draws]
    if gaps and (difference := reduce(lambda total, gap: total.combine(gap, operator.add), gaps).estimate()):
        return run.oriented(metric, difference).low <= 0
    first, second = best.figure(metric), other.figure(metric)
    return bool(first and second and run.oriented(metric, second).high >= run.oriented(metric, first).low)


def _closest(cells: Sequence[Cell], data: DataSummary, run: RunSummary, limits: Limits) -> int | None:
    """Of the sort asked for, and of some use, the cell whose risk is least over the limit."""

    def distance(index: int) -> tuple[bool, bool, float, int, float]:
        cell = cells[index]
        utility = cell.figure(run.headline)
        return (
            any(_unwanted(cell, data, run, limits)),
            any(_useless(cell, run)),
            max(_worst_risk(cell), limits.max_risk),
            len(list(unsafe(cell, run, limits))),
            -run.oriented(run.headline, utility).value if utility else math.inf,
        )

    attacked = [i for i, cell in enumerate(cells) if cell.risk and (not cell.baseline or run.share == "model")]
    return min(attacked, key=distance, default=None)
