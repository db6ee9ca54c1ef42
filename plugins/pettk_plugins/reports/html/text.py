"""Text on its way into the page: names that keep their direction, and commands that wrap only between flags."""

import re
from collections.abc import Iterator

from markupsafe import Markup, escape

from pettk.api import Results

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff"
_ANY = re.compile(f"[{_RIGHT_TO_LEFT}]")
_RUN = rf"[{_RIGHT_TO_LEFT}](?:[{_RIGHT_TO_LEFT}\d _/.-]*[{_RIGHT_TO_LEFT}\d])?(?: ?\([{_RIGHT_TO_LEFT}\d _/.-]+\))?"
"""A name that the results hold only inside a sentence."""
_STEERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Typesetter:
    """Escapes a text. A right-to-left name is isolated whole, so that it neither reorders nor is reordered."""

    def __init__(self, results: Results) -> None:
        names = {_STEERING.sub("", name) for name in _names(results) if name and _ANY.search(name)}
        known = [re.escape(name) for name in sorted(names, key=lambda name: (-len(name), name))]
        self._name = re.compile(f"({'|'.join([*known, _RUN])})")

    def isolated(self, text: str) -> Markup:
        parts = self._name.split(_STEERING.sub("", text))
        return Markup().join(Markup("<bdi>{}</bdi>").format(part) if at % 2 else part for at, part in enumerate(parts))

    def prose(self, text: str) -> Markup:
        """A browser would break a flag after its hyphens."""
        marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(self.isolated(text)))
        return Markup(re.sub(r"(?<![\w-])--[a-z][a-z-]*", r'<span class="whole">\g<0></span>', marked))

    def command(self, text: str) -> Markup:
        """Each flag stays on one line with its values, and so does each argument of a call, unless it is too long."""
        lines = (re.split(r" (?=--)|(?<=,) (?=\w+=)", line) for line in text.split("\n"))
        piece = Markup('<span class="whole">{}</span>')
        return escape("\n").join(escape(" ").join(piece.format(self.isolated(one)) for one in line) for line in lines)


def _names(results: Results) -> Iterator[str | None]:
    """Every name in the results that the user's files decide."""
    data, run = results.data, results.run
    yield from (data.name, data.target, data.sensitive, run.group, run.audited, *data.classes, *data.columns)
    yield from (*data.dropped, *data.tables)
    for groups in data.pooled.counts.values() if data.pooled else ():
        yield from groups
    for cell in results.cells:
        yield from (trait.value for trait in cell.exposed)
        for named in (cell.subgroups, cell.coefficients):
            yield from (*named, *(name for within in named.values() for name in within))
