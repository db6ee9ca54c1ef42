"""Real against released columns and dependences, as the shares and strengths that the page draws as bars."""

from typing import TypeAlias

from pettk.api import Pooled

_MOST_COLUMNS = 12
_MOST_PAIRS = 10

Bars: TypeAlias = dict[str, tuple[float, float]]
"""By label, the real and the released figure."""


def column_bars(real: Pooled, released: Pooled) -> dict[str, Bars]:
    """The first columns, and those that the release has changed most."""
    bars = {}
    for name, counts in real.counts.items():
        made = released.counts.get(name, {})
        totals = sum(counts.values()), max(sum(made.values()), 1)
        bars[name] = {group: (count / totals[0], made.get(group, 0) / totals[1]) for group, count in counts.items()}
    changed = sorted(bars, key=lambda name: -sum(abs(before - after) for before, after in bars[name].values()))
    shown = list(dict.fromkeys([*list(bars)[: _MOST_COLUMNS // 2], *changed]))[:_MOST_COLUMNS]
    return {name: bars[name] for name in bars if name in shown}


def pair_bars(real: Pooled, released: Pooled) -> dict[tuple[str, str], tuple[float, float]]:
    """The strongest dependences on either side, so that one that was invented shows as well as one that was lost."""
    pairs = {
        (first, second): (strength, released.dependence.get(first, {}).get(second, 0.0))
        for first, others in real.dependence.items()
        for second, strength in others.items()
    }
    return dict(sorted(pairs.items(), key=lambda pair: -max(pair[1]))[:_MOST_PAIRS])
