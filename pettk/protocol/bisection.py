"""A bisection along one PET's dial, over round values."""

import math
from contextlib import suppress
from dataclasses import replace

from pettk.base import PET, InputError, Model

_STEPS = (1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8)
"""Ten to a decade, each about a quarter more than the last."""
_WIDE = 6
"""While more settings than this are open, two rounds may settle a probe."""


class Bisection:
    """Finds where a test starts to pass. `settings` are ordered so that those that pass come last."""

    def __init__(self, pet: PET, model: Model, *, safest_first: bool, loosest: PET | None = None) -> None:
        """No setting is less protective than `loosest`."""
        self.model = model
        self.settings = _settings(pet, loosest)[:: 1 if safest_first else -1]
        self.outcomes: dict[int, bool] = {}
        self.near_misses: dict[int, float] = {}
        """The figures of the settings that only just failed, higher for nearer."""
        self._doubtful = len(self.settings)
        """The first setting that two rounds left open. They will not rule out a later one either."""

    @property
    def found(self) -> int | None:
        """The first setting that is known to pass."""
        return min((index for index, passed in self.outcomes.items() if passed), default=None)

    @property
    def open(self) -> range:
        end = len(self.settings) if self.found is None else self.found
        return range(max((index for index in self.outcomes if index < end), default=-1) + 1, end)

    @property
    def next(self) -> int | None:
        if self.open:
            return self.open[len(self.open) // 2]
        if self.found is None:
            return self._towards_peak()
        # Each setting has noise of its own, so the one that failed last may only have been unlucky.
        beyond = self.found - 2
        return beyond if beyond >= 0 and beyond not in self.outcomes else None

    def _towards_peak(self) -> int | None:
        """The middle of a gap beside the nearest miss.

        Noise can keep a model from overfitting, so a setting may pass although all the less protective ones fail.
        """
        if not self.near_misses:
            return None
        best = max(self.near_misses, key=self.near_misses.__getitem__)
        before = max((index for index in self.outcomes if index < best), default=-1)
        after = min((index for index in self.outcomes if index > best), default=len(self.settings))
        sides = [(range(before + 1, best), before), (range(best + 1, after), after)]
        # The peak is likelier on the side of the better neighbour.
        gap, _ = max(sides, key=lambda side: (bool(side[0]), self.near_misses.get(side[1], -math.inf)))
        return gap[len(gap) // 2] if gap else None

    @property
    def screens(self) -> bool:
        return len(self.open) > _WIDE and (self.next or 0) < self._doubtful

    def tell(self, index: int, passed: bool | None) -> None:
        if passed is None:
            self._doubtful = index
        else:
            self.outcomes[index] = passed


def _settings(pet: PET, loosest: PET | None) -> list[PET]:
    """From the most protective to the least. A PET with no dial has the one setting."""
    dial = pet.privacy_dial()
    if dial is None:
        return [pet]
    low, high = dial.span
    if loosest:
        high = min(high, loosest.params[dial.parameter])
        low = min(low, high)
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [float(f"{step}e{decade}") for decade in decades for step in _STEPS]
    found: dict[str, PET] = {}
    for value in sorted(
        {low, high, *(value for value in values if low <= value <= high)}, reverse=dial.safer == "higher"
    ):
        for given in (value, round(value)):
            with suppress(InputError):
                setting = replace(pet, **{dial.parameter: given})
                found[setting.spec] = setting
                break
    return list(found.values()) or [pet]
