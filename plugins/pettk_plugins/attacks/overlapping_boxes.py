"""What released rows give away when a real row fits several, as after single cells were blanked."""

import numpy as np

from pettk.api import Floats, Ints
from pettk_plugins.attacks.matching import Boxes

_STEPS = 40
_SHARPNESS = (0.3, 1, 4)
"""A method blanks as little as it can, but how strictly is not known, so several guesses are averaged."""
_UNLIKELY = 7
"""A row is not looked for in a box whose log odds lie this far below those of its likeliest."""


def shared_out(boxes: Boxes, sizes: Ints, candidates: Ints, columns: int) -> Floats:
    """Each real row's chance of being a member, given that a member is in only one box and each box has its size.

    A row is likelier to be in a box that shows more of its cells, and that fewer other rows fit.
    """
    merit, best = (
        boxes.exact_share * columns - np.log(np.maximum(candidates, 1)),
        np.full(len(boxes.real_keys), -np.inf),
    )
    for box, row in boxes.pairs():
        np.maximum.at(best, row, merit[box])
    pairs = [np.array([box, row])[:, best[row] - merit[box] < _UNLIKELY] for box, row in boxes.pairs()]
    box, row = np.hstack(pairs)
    chances = []
    for sharpness in _SHARPNESS:
        prior, scales = np.exp(sharpness * (merit[box] - best[row])), np.ones(len(boxes))
        prior /= np.bincount(row, prior)[row]
        for _ in range(_STEPS):
            odds = np.bincount(row, prior * scales[box], len(best))
            scales = np.minimum(sizes / np.maximum(np.bincount(box, prior / (1 + odds[row]), len(boxes)), 1e-12), 1e4)
        chances.append(odds / (1 + odds))
    return np.mean(chances, axis=0)
