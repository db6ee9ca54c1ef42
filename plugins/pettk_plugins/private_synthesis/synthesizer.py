"""What the private synthesizers share."""

from dataclasses import dataclass

from pettk.api import PET


@dataclass(frozen=True, kw_only=True)
class PrivateSynthesizer(PET):
    """A PET that publishes rows drawn from noisy counts of the real ones."""

    publishes = True
