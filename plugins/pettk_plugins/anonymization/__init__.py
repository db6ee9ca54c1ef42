"""PETs that release the real rows: generalised, blanked, averaged, perturbed or under pseudonyms."""

from pettk.api import PET, Step, hookimpl
from pettk_plugins.anonymization.capping import Cap
from pettk_plugins.anonymization.generalize import Generalize
from pettk_plugins.anonymization.masking import Pram, Swap
from pettk_plugins.anonymization.microaggregate import Microaggregate
from pettk_plugins.anonymization.mondrian import Mondrian
from pettk_plugins.anonymization.pseudonyms import Pseudonymize
from pettk_plugins.anonymization.safe_harbor import SafeHarbor
from pettk_plugins.anonymization.suppress import Suppress


@hookimpl
def pettk_pets() -> list[type[PET]]:
    return [Mondrian, Generalize, Suppress, Microaggregate, Pram, Swap, Pseudonymize, SafeHarbor]


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Cap]
