"""A paper's claims, and verdicts on them from the intervals of paired differences."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pettk.base.estimates import Draws, Estimate

Verdict: TypeAlias = Literal["holds", "does not hold", "inconclusive"]

_ROUNDING = 1e-6


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A difference between measured figures, and what a claim says that it is."""

    label: str
    difference: Draws
    expected: Literal["positive", "not negative", "zero"] = "positive"
    margin: float = 0.01
    """The size below which a difference is as good as none."""

    def verdict(self, among: int = 1) -> Verdict:
        """It holds if its 95% interval lies in the expected range, and does not hold if the interval lies outside.

        One of `among` comparisons is enough to refute a claim, so the interval that refutes is Bonferroni's.
        A "positive" difference is also refuted by an interval that rules out a gain as large as the margin.
        """
        usual, wide = self.difference.estimate(), self.difference.estimate(level=1 - 0.05 / among)
        if usual is None or wide is None:
            return "inconclusive"
        if self.expected == "positive":
            holds, refuted = usual.low > _ROUNDING, wide.high < self.margin
        elif self.expected == "not negative":
            holds, refuted = usual.low > -self.margin, wide.high < -self.margin
        else:
            holds = -self.margin < usual.low and usual.high < self.margin
            refuted = wide.high < -self.margin or wide.low > self.margin
        return "holds" if holds else "does not hold" if refuted else "inconclusive"


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One entry of `claims.json`."""

    claim: str
    paper: str
    """What the paper reports, and where."""
    measured: str
    verdict: Verdict

    @classmethod
    def judge(cls, claim: str, *, paper: str, measure: str, comparisons: Sequence[Comparison]) -> "Claim":
        """It holds if every comparison holds, and does not hold if any is refuted. `measure` says what they are of."""
        verdicts = [comparison.verdict(len(comparisons)) for comparison in comparisons]
        verdict: Verdict = "inconclusive"
        if "does not hold" in verdicts:
            verdict = "does not hold"
        elif set(verdicts) == {"holds"}:
            verdict = "holds"
        parts = [
            f"{comparison.label} {_signed(comparison.difference.estimate())}" + (f", {own}" if own != verdict else "")
            for comparison, own in zip(comparisons, verdicts, strict=True)
        ]
        return cls(
            claim=claim, paper=paper, measured=f"{measure}: {'; '.join(parts) or 'not measured'}", verdict=verdict
        )


def _signed(estimate: Estimate | None) -> str:
    return f"{estimate.value:+z.3f} [{estimate.low:+z.3f}, {estimate.high:+z.3f}]" if estimate else "not measured"
