"""Why each choice won or lost, with the figure that decided it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from pettk.api import Cell, Results, Risk, Subgroup

RECOMMENDED, TIES, QUALIFIES, RULED_OUT, NOT_RUN = range(5)
_OF_USE = {"useless", "no-utility"}


@dataclass(frozen=True)
class Verdict:
    rank: int
    """For sorting, from `RECOMMENDED` to `NOT_RUN`."""
    word: str
    reasons: tuple[str, ...] = ()

    @property
    def why(self) -> str:
        return "; ".join(self.reasons)


def headline(results: Results) -> str:
    """The metric to show: the one that ranked the cells, or else the first that was measured."""
    return results.run.headline or next((name for cell in results.cells for name in cell.utility), "utility")


def baseline_of(results: Results, cell: Cell) -> Cell | None:
    """The same model without a PET."""
    alike = (other for other in results.cells if (other.model, other.model_params) == (cell.model, cell.model_params))
    return next((other for other in alike if other.baseline and other is not cell), None)


def goal(results: Results, cell: Cell) -> float | None:
    """In a search with a goal, the figure that this cell had to keep."""
    metric, share, baseline = headline(results), results.run.min_utility, baseline_of(results, cell)
    if not share or not baseline or not (plain := baseline.figure(metric)):
        return None
    return plain.value / share if results.run.better.get(metric) == "lower" else plain.value * share


def risks(results: Results, cell: Cell) -> dict[str, Risk | None]:
    """The risk of each thing that would be handed over, by "model" and "table"."""
    share = results.run.share
    if share == "table":
        return {"table": cell.risk_of(share)}
    found = {"model": cell.model_risk or (None if cell.table_risk else cell.risk)}
    return found | ({"table": cell.table_risk} if cell.publishes and share is None else {})


def at_least(risk: Risk) -> str:
    """A screened cell's risk. A lower bound of 0 says nothing."""
    floor = math.floor(risk.value * 100 + 1e-9) / 100
    return f"at least {floor:.2f}" if floor > 0 else "unknown"


def rules(results: Results, index: int) -> tuple[str, ...]:
    """The keys of the rules that a cell broke. Older results have none."""
    stored = results.recommendation.rules
    return stored[index] if index < len(stored) else ()


def passed(results: Results, index: int) -> bool:
    """Whether it met every rule, if in a search only on the splits that chose it."""
    cell = results.cells[index]
    broke = results.recommendation.objections(index) and rules(results, index) != ("unconfirmed",)
    return cell.status == "ok" and cell.risk is not None and not broke


def verdict(results: Results, index: int) -> Verdict:
    advice, cell = results.recommendation, results.cells[index]
    if cell.status != "ok":
        return Verdict(NOT_RUN, cell.status.capitalize(), tuple(filter(None, [cell.reason])))
    if results.run.kind == "audit":
        return _audited(results, index)
    winner = None if advice.cell is None else results.cells[advice.cell]
    if winner and rules(results, index) == ("unconfirmed",):
        return _passed_over(results, cell, winner)
    if objections := advice.objections(index):
        return Verdict(RULED_OUT, "Closest, but ruled out" if index == advice.closest else "Ruled out", objections)
    if not winner or None in (score(results, cell), score(results, winner)):
        return Verdict(RECOMMENDED, "Recommended") if cell is winner else Verdict(QUALIFIES, "")
    own = f"its {measure(results)} of {score(results, cell):.3f}"
    best = max((results.cells[i] for i in (advice.cell or 0, *advice.ties)), key=lambda one: worth(results, one))
    if index == advice.cell:
        if results.run.min_utility:
            return Verdict(RECOMMENDED, "Recommended", ("it is the most protective choice that keeps the goal",))
        lead = "is the best within the limits" if best is cell else "ties with the best, and it is fairer or safer"
        return Verdict(RECOMMENDED, "Recommended", (f"{own} {lead}",))
    if advice.margin is None:
        rank, word, how = (TIES, "Ties", "within chance of") if index in advice.ties else _CLEARLY_WORSE
        said = f"{own} is {how} the winner's {score(results, winner):.3f}"
        return Verdict(rank, word if advice.ruled_out or rank == TIES else "", (said,))
    if index in advice.ties:
        why = _tie_break(results, dict(zip(advice.ties, advice.tie_breaks, strict=False)).get(index), cell, winner)
        return Verdict(TIES, "Ties", (f"{own} is near the winner's {score(results, winner):.3f}, {why}",))
    if cell.sample != winner.sample:
        return Verdict(QUALIFIES, "Qualifies", ("it was measured only on a sample, and the winner on all the rows",))
    behind = f"{own} is too far from {score(results, best):.3f}, the best within the limits, for a tie"
    return Verdict(QUALIFIES, "Qualifies", (behind,))


_CLEARLY_WORSE = QUALIFIES, "Qualifies", "clearly worse than"


def _tie_break(results: Results, why: str | None, cell: Cell, winner: Cell) -> str:
    if why == "fairness" and (lost := cell.worst_loss(results.run)) > winner.worst_loss(results.run):
        return f"but it is less fair, since one group loses at least {lost:.2f}"
    if why == "fairness":
        counts = f"{len(cell.warnings)} against {len(winner.warnings)}"
        return f"but it has more warnings that a group is hit harder ({counts})"
    if why == "risk" and cell.risk and winner.risk:
        return f"but its risk is higher ({cell.risk.value:.3f} against {winner.risk.value:.3f})"
    if why == "epsilon" and cell.epsilon < math.inf:
        return f"but its guarantee is weaker (ε={cell.epsilon:.3g} against ε={winner.epsilon:.3g})"
    if why == "epsilon":
        return f"but it has no full DP guarantee, where the winner has ε={winner.epsilon:.3g}"
    return "and it is about as fair and safe, so the more useful of the two won"


def _passed_over(results: Results, cell: Cell, winner: Cell) -> Verdict:
    """A setting of a search that broke no rule. The winner's figures are from fresh splits, and may be the worse."""
    if cell.risk is None or cell.screened or winner.risk is None:
        figure, needed = cell.figure(headline(results)), goal(results, cell)
        kept = (
            f"its {headline(results)} is {figure.value:.3f}, for a goal of {needed:.3f}; " if figure and needed else ""
        )
        return Verdict(RULED_OUT, "Not attacked", (f"{kept}the search went on to another setting",))
    if results.run.min_utility:
        met, first = "it keeps the goal and is within the limits", "was fairer or safer"
        figures = f"its risk is {cell.risk.value:.3f}, against the winner's {winner.risk.value:.3f}"
        behind = {
            "risk": cell.risk.value > winner.risk.high,
            "epsilon": cell.epsilon > winner.epsilon,
            "fairness": len(cell.warnings) > len(winner.warnings)
            or cell.worst_loss(results.run) > winner.worst_loss(results.run),
        }
        why = next((_tie_break(results, rule, cell, winner) for rule, lost in behind.items() if lost), None)
    else:
        met, first = "it is within the limits", "led, or tied and was fairer or safer"
        own, top = (score(results, one) or 0 for one in (cell, winner))
        figures = f"its {measure(results)} is {own:.3f}, against the winner's {top:.3f}"
        why = f"but {figures}" if worth(results, cell) < worth(results, winner) else None
    why = why or f"and {figures} on fresh splits; on the search's own splits, the winner {first}"
    return Verdict(QUALIFIES, "Passed over", (f"{met}, {why}",))


def _audited(results: Results, index: int) -> Verdict:
    advice, cell = results.recommendation, results.cells[index]
    if cell.baseline:
        return Verdict(NOT_RUN, "For comparison")
    if index == advice.cell:
        return Verdict(
            RECOMMENDED, "Within the limits", (f"its risk is at most {cell.risk.high:.3f}",) if cell.risk else ()
        )
    if rules(results, index) and {*rules(results, index)} <= _OF_USE:
        word = "Within the risk limits, but not shown to be of use"
    else:
        word = "Do not release" if leaks(results, cell) else "Do not release yet"
    return Verdict(RULED_OUT, word, advice.objections(index))


def leaks(results: Results, cell: Cell) -> bool:
    """Whether a limit is shown to be broken, as against not shown to be kept."""
    limits, sides = results.recommendation.limits, [*filter(None, cell.exposures(results.run.share).values())]
    if (cell.dp_check and cell.dp_check.violated) or any(found.copies_rows for found in sides):
        return True
    if not limits:
        return False
    figures = [(cell.risk, limits.max_risk), *((found.inference, limits.max_inference) for found in sides)]
    figures += [(found.tpr_at_1pct_fpr, limits.max_tpr_at_1pct_fpr) for found in sides]
    return any(figure and figure.low > limit for figure, limit in figures)


def ranking(results: Results) -> list[str]:
    """The metrics whose mean ranked the cells."""
    advice = results.recommendation
    shown = results.cells if advice.cell is None else [results.cells[advice.cell]]
    return [headline(results), *(name for name in results.run.ranking[1:] if any(one.figure(name) for one in shown))]


def measure(results: Results) -> str:
    """What `score` is called."""
    return headline(results) if len(ranking(results)) == 1 else "overall score"


def score(results: Results, cell: Cell) -> float | None:
    figures = [cell.figure(name) for name in ranking(results)]
    return fmean(figure.value for figure in figures if figure) if all(figures) else None


def worth(results: Results, cell: Cell) -> float:
    """The score, turned so that higher is better."""
    found = score(results, cell)
    return -math.inf if found is None else -found if results.run.better.get(headline(results)) == "lower" else found


def ranked(results: Results) -> list[int]:
    """The cells from the recommended one down: by verdict, then by utility, or under a goal by ε and risk."""

    def place(index: int) -> tuple[int, bool, tuple[float, ...], float]:
        cell = results.cells[index]
        safety = (cell.epsilon, cell.risk.high) if cell.risk and not cell.baseline else (math.inf, math.inf)
        first = verdict(results, index).rank, index != results.recommendation.closest
        return *first, safety if results.run.min_utility else (), -worth(results, cell)

    return sorted(range(len(results.cells)), key=place)


def setting(cell: Cell) -> str:
    """What twins share: the cells that train different models on one release."""
    return cell.label if cell.baseline or not cell.publishes else cell.pet_label or cell.pet


def first_of_each(results: Results, order: list[int], sort: Callable[[Cell], str] = setting) -> list[int]:
    first: dict[str, int] = {}
    for index in order:
        first.setdefault(sort(results.cells[index]), index)
    return list(first.values())


def group_metrics(results: Results, group: Subgroup) -> list[str]:
    """The metrics to show for a subgroup: those that can draw a warning."""
    return [name for name in dict.fromkeys((headline(results), *results.run.watched)) if name in group.utility]
