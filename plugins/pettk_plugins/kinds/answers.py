"""Cells that hold several answers, such as "cane;ramp"."""

from collections.abc import Iterable

import numpy as np

from pettk.api import Quorum
from pettk.api.cells import Words

MOST_ANSWERS = 60
_SEPARATORS = (";", "|", ",")


def answers_in(word: str, separator: str) -> list[str]:
    return list(
        dict.fromkeys(answer for part in word.split(separator.strip() or separator) if (answer := part.strip()))
    )


def find_separator(cells: Words, quorum: Quorum) -> str | None:
    """What stands between the answers, if the cells are lists of a few answers that recur in different company."""
    for separator in _SEPARATORS:
        several = cells.matching(lambda word: separator in word)  # noqa: B023
        if several.any() and quorum.reached(several[cells.codes]) and _are_lists(cells, separator, quorum):
            spaced = cells.counts[cells.matching(lambda word: f"{separator} " in word)].sum()  # noqa: B023
            return separator + " " * bool(2 * spaced > cells.counts[several].sum())
    return None


def _are_lists(cells: Words, separator: str, quorum: Quorum) -> bool:
    lists = [answers_in(word, separator) for word in cells.words]
    totals: dict[str, int] = {}
    for answers, count in zip(lists, cells.counts.tolist(), strict=True):
        for answer in answers:
            totals[answer] = totals.get(answer, 0) + count
    common = sorted(totals, key=lambda answer: -totals[answer])[:MOST_ANSWERS]
    if sum(totals[answer] for answer in common if totals[answer] >= quorum.size) < 0.8 * sum(totals.values()):
        return False

    def often(held: Iterable[bool]) -> bool:
        return quorum.reached(np.fromiter(held, bool)[cells.codes])

    # In "Austin, Texas" each part keeps its place. An answer stands first in some cells, and after others in some.
    moving = [one for one in common if often(answers[:1] == [one] for answers in lists)]
    moving = [one for one in moving if often(one in answers[1:] for answers in lists)]
    return len(moving) >= 2
