"""From measured cells to one choice: the best that qualifies, its ties, and the frontier."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from pettk.data.summary import DataSummary
from pettk.results import advice
from pettk.results.objections import Objection, limits_for, objections, unsafe, unwanted, useless, worthless
from pettk.results.records import Cell, Limits, Recommendation, RunSummary, TieBreak, best_baseline

_MARGIN = 0.01
"""Cells tie within this much utility; in a metric that has units, within this share of the best figure."""
_RISK_MARGIN, _LOSS_MARGIN = 0.02, 0.1
"""Risks, and subgroups' losses, this near to each other do not settle a tie, however narrow their intervals."""


def with_baselines(run: RunSummary, cells: Sequence[Cell]) -> RunSummary:
    """With the best figures that these cells reach without a PET."""
    best = ((metric, best_baseline(cells, run, metric)) for metric in run.majority)
    return replace(run, unprotected={metric: cell.utility[metric].value for metric, cell in best if cell})


def recommend(
    cells: Sequence[Cell],
    data: DataSummary,
    run: RunSummary,
    *,
    max_risk: float | None = None,
    require: str | None = None,
    max_epsilon: float | None = None,
    barred: Mapping[int, Objection] | None = None,
) -> Recommendation:
    """Of the most useful cells that meet every limit at the upper end of their intervals, the fairest and safest.

    `barred` has, by cell, why a search does not put it forward.
    """
    limits = limits_for(max_risk, require, max_epsilon)
    found = [_with_bar(one, objections(one, data, run, limits), (barred or {}).get(i)) for i, one in enumerate(cells)]
    rules, ruled_out = (tuple(tuple(objection[part] for objection in each) for each in found) for part in (0, 1))
    qualified = [i for i, why in enumerate(ruled_out) if not why]
    ranking = Ranking(run, [cells[i] for i in qualified])
    qualified.sort(key=lambda i: (bool(cells[i].sample), -ranking.worth(cells[i])))
    chosen, closest, table, command, next_command, margin = None, None, None, None, None, None
    next_steps: tuple[str, ...] = ()
    ties: dict[int, TieBreak] = {}
    if qualified:
        best = cells[qualified[0]]
        chosen, ties = ranking.choose({i: cells[i] for i in qualified if cells[i].sample == best.sample})
        margin = ranking.margin(best)
        reason = advice.reason(cells[chosen], cells, run, limits, ranking.metrics[1:], tied=chosen != qualified[0])
        command = advice.command(cells[chosen], data, run)
        notes = list(advice.notes_on_choice(cells[chosen], run, limits))
        if run.share != "model":
            notes += advice.weaknesses(cells[chosen], cells, run)
        tables = [i for i in qualified if cells[i].publishes and run.share is None and not cells[chosen].publishes]
        if tables:
            table = ranking.choose({i: cells[i] for i in tables if cells[i].sample == cells[tables[0]].sample})[0]
    else:
        closest = _closest(cells, data, run, limits)
        reason = advice.refusal(cells, closest, ruled_out, run, limits)
        notes, nearest = [], None if closest is None else cells[closest]
        next_steps, next_command = advice.next_steps(cells, nearest, set().union(*rules), data, run, limits)
    notes += advice.notes_on_run(run)
    safe = [cell for cell, broken in zip(cells, rules, strict=True) if broken == ("baseline",)]
    if safe and run.share is None:
        notes.append(advice.note_on_baselines(safe))
    return Recommendation(
        cell=chosen,
        reason=reason,
        command=command,
        notes=tuple(notes),
        next_steps=next_steps,
        next_command=next_command,
        frontier=frontier_of(cells, run, run.headline or ""),
        ties=tuple(ties),
        margin=margin,
        tie_breaks=tuple(ties.values()),
        table=table,
        closest=closest,
        limits=limits,
        ruled_out=ruled_out,
        rules=rules,
    )


class Ranking:
    """Orders cells by utility, and chooses among those that are about as useful as the best."""

    def __init__(self, run: RunSummary, cells: Sequence[Cell]) -> None:
        self.run = run
        self.metrics = [name for name in run.ranking if all(cell.figure(name) for cell in cells)]

    def worth(self, cell: Cell) -> float:
        """Higher is better."""
        figures = [self.run.oriented(name, found).value for name in self.metrics if (found := cell.figure(name))]
        return fmean(figures) if figures else -math.inf

    def margin(self, best: Cell) -> float:
        """It does not grow with a cell's interval, so a cell cannot tie by being noisy."""
        return _MARGIN * (1 if {*self.metrics} <= {*self.run.unitless} else abs(self.worth(best)))

    def choose(self, cells: Mapping[int, Cell]) -> tuple[int, dict[int, TieBreak]]:
        """The winner among cells that qualify, and its ties from the most useful down, each with why it lost.

        In a search for a goal they are all useful enough, and only a large unfairness outweighs more protection.
        """
        order = sorted(cells, key=lambda i: -self.worth(cells[i]))
        least = self.worth(cells[order[0]]) - self.margin(cells[order[0]])
        left = {i: cells[i] for i in order if self.worth(cells[i]) >= least or self.run.min_utility}
        lost: dict[int, TieBreak] = {}

        def keep(why: TieBreak, figure: Callable[[Cell], float], within: float = 0, most: float = -math.inf) -> None:
            most = max(most, min(map(figure, left.values())) + within)
            for index in [index for index, cell in left.items() if figure(cell) > most]:
                lost[index] = why
                del left[index]

        keep("fairness", lambda cell: cell.worst_loss(self.run), _LOSS_MARGIN)
        if not self.run.min_utility:
            keep("fairness", lambda cell: len(cell.warnings))
        keep("risk", _risk, _RISK_MARGIN, most=min(map(_worst_risk, left.values())))
        keep("epsilon", lambda cell: float(f"{cell.epsilon:.2g}"))
        keep("fairness", lambda cell: len(cell.warnings))
        keep("risk", lambda cell: round(_risk(cell), 2))
        winner = next(iter(left))
        return winner, {i: lost.get(i, "utility") for i in order if i != winner and (i in lost or i in left)}


def _with_bar(cell: Cell, found: tuple[Objection, ...], bar: Objection | None) -> tuple[Objection, ...]:
    """A search attacks only the settings that it may recommend, so that is why another's risk is unknown."""
    if not bar or cell.status != "ok" or (cell.baseline and found):
        return found
    return (bar,) if cell.risk is None else found if found and bar[0] == "unconfirmed" else (bar, *found)


def _risk(cell: Cell) -> float:
    return cell.risk.value if cell.risk else math.inf


def _worst_risk(cell: Cell) -> float:
    """A screened cell's has no upper end, so its value stands in."""
    return cell.risk.high if cell.risk and not cell.screened else _risk(cell)


def frontier_of(cells: Sequence[Cell], run: RunSummary, metric: str) -> tuple[int, ...]:
    """The cells that no other beats in both the risk of what is handed over and this metric, by rising risk."""
    utility = {i: run.oriented(metric, found) for i, cell in enumerate(cells) if (found := cell.figure(metric))}
    risks = {i: risk for i in utility if not cells[i].screened and (risk := cells[i].risk_of(run.share))}
    points = sorted((risk.value, -utility[i].value, i) for i, risk in risks.items())
    kept: list[tuple[float, float, int]] = []
    for point in points:
        if not kept or point[1] < kept[-1][1] or point[:2] == kept[-1][:2]:
            kept.append(point)
    return tuple(i for _, _, i in kept)


def _closest(cells: Sequence[Cell], data: DataSummary, run: RunSummary, limits: Limits) -> int | None:
    """Of the sort asked for, and of some use, the cell whose risk is least over the limit."""

    def distance(index: int) -> tuple[bool, bool, float, int, float]:
        cell = cells[index]
        utility = cell.figure(run.headline)
        return (
            any(unwanted(cell, data, run, limits)),
            any(useless(cell, run)),
            max(_worst_risk(cell), limits.max_risk),
            len(list(unsafe(cell, run, limits))),
            -run.oriented(run.headline, utility).value if utility else math.inf,
        )

    attacked = [i for i, cell in enumerate(cells) if cell.risk and (not cell.baseline or run.share == "model")]
    of_use = [i for i in attacked if run.kind == "audit" or not any(worthless(cells[i], run))]
    return min(of_use, key=distance, default=None)
