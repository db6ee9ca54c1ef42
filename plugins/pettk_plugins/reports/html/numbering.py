"""Where a chart's numbers go, so that each stands nearer to its own mark than to any other. Lengths are in points."""

from collections.abc import Mapping

import numpy as np

from pettk.api import Floats

_TURNS = np.array([2, 14, 6, 10, 1, 15, 3, 13, 5, 11, 7, 9, 0, 4, 12, 8]) * np.pi / 8
"""Corners come first, since a mark's bars run along the axes."""
_WAYS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
_DIGIT, _HEIGHT = 5.9, 10.8
_APART = 6.5
"""Marks nearer to each other than this could not be told apart, or clicked."""
_CLEARLY = 2.5
"""A number is this much further from every other mark than from its own."""
_SLACK = 1.0


def numbered(
    places: Mapping[int, Floats], texts: Mapping[int, str], radii: Mapping[int, float], box: Floats
) -> dict[int, Floats]:
    """The centre of each mark's number. Marks come in turn, and one that would cost a number its place is left out.

    `box` has the lower and the upper corner of the plot.
    """
    found: dict[int, Floats] = {}
    for index, place in places.items():
        if all(np.linalg.norm(place - places[other]) >= _APART for other in found):
            found = _arranged({one: places[one] for one in (*found, index)}, texts, radii, box) or found
    return found


def _arranged(
    places: Mapping[int, Floats], texts: Mapping[int, str], radii: Mapping[int, float], box: Floats
) -> dict[int, Floats] | None:
    """The numbers with the fewest free spots choose first."""
    halves = {index: np.array([_DIGIT * len(texts[index]), _HEIGHT]) / 2 for index in places}
    marks, sizes = np.array(list(places.values())), np.array([radii[index] for index in places])
    free = {index: _spots(at, marks, sizes, halves[index], box) for at, index in enumerate(places)}
    taken: dict[int, Floats] = {}
    for index in sorted(free, key=lambda one: len(free[one])):
        spots = free[index]
        for other, centre in taken.items():
            spots = spots[(np.abs(spots - centre) > halves[index] + halves[other] + (3, 0)).any(axis=1)]
        if not len(spots):
            return None
        taken[index] = spots[0]
    return {index: taken[index] for index in places}


def _spots(own: int, marks: Floats, radii: Floats, half: Floats, box: Floats) -> Floats:
    """The free centres round one mark, those that are furthest from the other marks first."""
    to_the_edge = (half / np.maximum(np.abs(_WAYS), 1e-9)).min(axis=1, keepdims=True)
    spots = marks[own] + _WAYS * (to_the_edge + radii[own] + _SLACK)
    apart = np.abs(spots[:, None] - marks)
    gaps, others = np.linalg.norm(np.maximum(apart - half, 0), axis=2), np.arange(len(marks)) != own
    lead = np.minimum(gaps - gaps[:, [own]], np.linalg.norm(apart, axis=2) - np.linalg.norm(apart[:, [own]], axis=2))
    room = lead[:, others].min(axis=1, initial=2 * _CLEARLY)
    fits = (room >= _CLEARLY) & (gaps > radii)[:, others].all(axis=1)
    fits &= ((spots - half > box[0]) & (spots + half < box[1])).all(axis=1)
    order = np.argsort(-room, kind="stable")
    return spots[order[fits[order]]]
