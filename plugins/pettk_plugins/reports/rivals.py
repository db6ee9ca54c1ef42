"""What the answer says of the other choices: why they lost, which makes a table, and whose figures are rough."""

from collections import Counter
from collections.abc import Iterator

from pettk.api import Cell, Results, listed
from pettk_plugins.reports.names import SAMPLED, SCREENED, choice, named, sentence
from pettk_plugins.reports.verdicts import (
    QUALIFIES,
    TIES,
    first_of_each,
    headline,
    measure,
    passed,
    ranked,
    rules,
    setting,
    verdict,
    worth,
)

_FEWER_ROWS = "The whole table usually has more utility at the same ε, and less risk except under k-anonymity."


def best_table(results: Results) -> int | None:
    """Where the recommended choice makes no table, the best that does. Older results and searches store none."""
    advice, cells = results.recommendation, results.cells
    if advice.table is not None or not _wants_table(results):
        return advice.table
    return next((i for i in ranked(results) if cells[i].publishes and passed(results, i)), None)


def _wants_table(results: Results) -> bool:
    chosen, cells = results.recommendation.cell, results.cells
    offered = results.run.share is None and any(cell.publishes and not cell.baseline for cell in cells)
    return offered and chosen is not None and not cells[chosen].publishes


def table_instead(results: Results) -> str:
    if not _wants_table(results):
        return ""
    cells, metric = results.cells, headline(results)
    if (index := best_table(results)) is None:
        hopeful = (cells[i] for i in ranked(results) if cells[i].publishes and rules(results, i) == ("screened",))
        if not (rough := next(hopeful, None)) or not (figure := rough.figure(metric)):
            return "No choice that makes a table was shown to qualify."
        return (
            f"The most promising table comes from {named('pets', rough.pet_label or rough.pet)}: its {metric} is "
            f"{figure.value:.3f}, but two rounds cannot show that it is safe. Run again with --share table to measure "
            "the tables in full and get a command."
        )
    cell = cells[index]
    figures = [f"its risk is {cell.risk.value:.3f} (up to {cell.risk.high:.3f})"] if cell.risk else []
    figures += [f"its {metric} is {found.value:.3f}"] if (found := cell.figure(metric)) else []
    short = ", not confirmed on fresh splits" * (results.run.kind == "search") + ", on a sample" * bool(cell.sample)
    return (
        f"The best table that was shown to qualify comes from {named('pets', cell.pet_label or cell.pet)}: "
        f"{listed(figures)}{short}. Run again with --share table to rank the tables and get a command."
    )


def rivals(results: Results, most: int) -> list[int]:
    """The best tie, the most useful choice even if that was ruled out, and then the next best."""
    chosen, cells = results.recommendation.cell, results.cells
    if chosen is None or results.run.kind == "audit":
        return []
    others = [i for i in first_of_each(results, ranked(results)) if setting(cells[i]) != setting(cells[chosen])]
    others = [i for i in others if not cells[i].baseline and cells[i].figure(headline(results))]
    if results.run.min_utility:
        # The setting next to the winner's shows why the search went no further.
        own = [i for i in others if (cells[i].pet, cells[i].model) == (cells[chosen].pet, cells[chosen].model)]
        short = [i for i in own if "goal" in rules(results, i)]
        attacked = [i for i in others if cells[i].risk and i not in short]
        return [*sorted(short, key=lambda i: abs(i - chosen))[:1], *attacked[:1]][:most]
    ties = [i for i in others if i in results.recommendation.ties]
    most_useful = [i for i in others if cells[i].risk] or others
    most_useful = sorted(most_useful, key=lambda i: -worth(results, cells[i]))[:1]
    return list(dict.fromkeys([*ties[:1], *most_useful, *ties, *others]))[:most]


def why_not(results: Results, most: int) -> Iterator[str]:
    advice, shown = results.recommendation, rivals(results, most)
    if advice.margin is not None and any(index in advice.ties for index in shown):
        yield f"Choices within {advice.margin:.2g} of the best {measure(results)} tie, and the fairer or safer wins."
    for index in shown:
        found = verdict(results, index)
        word = "ties" if found.rank == TIES else "is passed over" if found.word == "Passed over" else "is ruled out"
        word = "qualifies too" if found.rank == QUALIFIES and not advice.objections(index) else word
        more = f". It also breaks {len(found.reasons) - 1} more of the rules" * (len(found.reasons) > 1)
        why = f": {found.reasons[0]}{more}" if found.reasons else ""
        yield sentence(f"{choice(results, results.cells[index])} {word}{why}")


def epsilon_scale(cell: Cell) -> str:
    """Why a choice whose name says epsilon=10 is shown with ε=20."""
    claim = cell.guarantee
    if claim.kind != "dp" or claim.neighbours != "add-remove":
        return ""
    return (
        f"Every ε here is for one {claim.unit} replaced. {cell.pet} counts one added or removed, so its own "
        f"ε={claim.epsilon:.3g} stands here as ε={claim.for_replaced_row()[0]:.3g}."
    )


def rough(results: Results, cell: Cell | None) -> Iterator[str]:
    """Which figures come from less than every round on every row. `cell` is the one that the answer is about."""
    run, cells = results.run, results.cells
    if sampled := [one.sample for one in cells if one.sample]:
        which = "all the figures"
        if len(sampled) < len(cells):
            own = "" if cell is None else ", this one among them," if cell.sample else ", but not of this one,"
            which = f"the figures of {len(sampled)} of the {len(cells)} choices ({SAMPLED}){own}"
        yield f"To stay within the time, {which} come from a sample of {sampled[0]:,} rows. {_FEWER_ROWS}"
    elif run.sampled_from:
        yield f"The figures come from a sample of {results.data.rows:,} of the {run.sampled_from:,} rows. {_FEWER_ROWS}"
    if screened := sum(one.screened for one in cells):
        way = "--no-screening" + " or --pet" * (run.kind == "evaluate")
        yield (
            f"Only two rounds were spent on {screened} of the {len(cells)} choices ({SCREENED}), so their utility is "
            f"rough and their risk may be far higher than shown. {way} measures them in full."
        )


def not_run(results: Results) -> str:
    """The commonest reason for which choices stopped, since it may say what to give them."""
    stopped = [cell for cell in results.cells if cell.status == "incompatible" and cell.reason]
    if not stopped:
        return ""
    reason = Counter(cell.reason for cell in stopped).most_common(1)[0][0]
    names = dict.fromkeys(cell.pet_label or cell.pet for cell in stopped if cell.reason == reason)
    return f"{listed(list(names), most=2)}: {reason}."
