"""The errors that pettk and its plugins raise on purpose."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class PettkError(Exception):
    """An error whose message is written for the user: one line with the thing, the cause and the way out."""

    def __init__(self, *message: object) -> None:
        super().__init__(*(re.sub(r"\S+", lambda word: without_password(word[0]), str(part)) for part in message))


class InputError(PettkError, ValueError):
    """Bad input. The command line prints the message and exits with status 2."""


class Incompatible(PettkError):
    """This component cannot work with that table or that other component. The message is the reason."""


class Unavailable(PettkError):
    """Something that the component needs is not on this machine. The message says how to get it."""


def without_password(word: str) -> str:
    """A URL as it may be shown or stored. Any other text is left as it is."""
    word = re.sub(r"([a-z][\w+]{2,}:/{1,2}[^:/]*):.*@", r"\1:***@", word, flags=re.IGNORECASE | re.DOTALL)
    return re.sub(r"([?&;]\w*(?:password|passwd|pwd|token|secret)=)[^&]*", r"\1***", word, flags=re.IGNORECASE)


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the valid choice nearest to `name`, or the choices where none is near."""
    options = list(choices)
    folded = {option.casefold(): option for option in options}
    wanted = name.casefold()
    near = [key for key in folded if key.endswith(f":{wanted}")] or get_close_matches(wanted, folded, n=1, cutoff=0.5)
    if near:
        return f"did you mean {folded[near[0]]!r}?"
    if not options:
        return "there are none"
    return "choose from " + ", ".join(map(repr, options[:12])) + (", ..." if len(options) > 12 else "")


def listed(names: Sequence[str], most: int | None = 4) -> str:
    """The names as a sentence lists them, or with more than `most` names, the first few and how many more."""
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
