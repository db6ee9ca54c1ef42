"""Checks k, l and t on a finished release. It shares no code with an anonymiser, which cannot vouch for itself."""

import numpy as np

from pettk.base import Floats, Guarantee, Intervals, Ints, PettkError, Sets, Table


class BrokenGuarantee(PettkError):
    """A release does not have the property that its PET claims."""


def verify(table: Table, guarantee: Guarantee) -> None:
    """Raise `BrokenGuarantee` unless `table` has the k, l and t that `guarantee` states. Other kinds pass."""
    if guarantee.kind != "k-anonymity":
        return
    groups = _numbered([part for name in table.identifying for part in _cells(table, name)], len(table))
    if guarantee.unit == "person" and table.people is None:
        raise BrokenGuarantee("the release claims k for people, and does not say which real row each of its rows is")
    people = _numbered([table.persons], len(table)) if guarantee.unit == "person" else np.arange(len(table))
    seats = _numbered([groups, people], len(table))
    sizes = np.bincount(groups[np.unique(seats, return_index=True)[1]])
    units = "people" if guarantee.unit == "person" else "rows"
    if guarantee.k is not None and sizes.min() < guarantee.k:
        raise BrokenGuarantee(
            f"the release is not {guarantee.k}-anonymous: its smallest group has {sizes.min()} {units}"
        )
    if guarantee.l is None and guarantee.t is None:
        return
    name = table.sensitive or table.target
    if not name:
        raise BrokenGuarantee("the release claims l or t, and no column is sensitive; name one in --sensitive")
    if name not in table.names:
        values, present, ordered = _numbered([table.labels], len(table)), np.ones(len(table), dtype=bool), False
    else:
        j = table.index(name)
        values = _numbered([table.values[:, j], *_cells(table, name)], len(table))
        present, ordered = ~np.isnan(table.values[:, j]), table.columns[j].numeric
    if guarantee.l is not None and guarantee.l > 1:
        distinct = groups[present][_matched(seats[present], _numbered([groups, values], len(table))[present])]
        if (fewest := np.bincount(distinct, minlength=len(sizes)).min()) < guarantee.l:
            raise BrokenGuarantee(f"the release is not {guarantee.l}-diverse: a group has {fewest} values of {name!r}")
    if guarantee.t is not None and (farthest := _farthest(groups, values, ordered=ordered)) > guarantee.t + 1e-9:
        raise BrokenGuarantee(f"the release is not {guarantee.t:g}-close in {name!r}: a group is {farthest:.3f} away")


def _matched(people: Ints, values: Ints) -> Ints:
    """As many rows as can be chosen with no person and no value twice: one person's values count once."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    if not len(people):
        return people
    partners = maximum_bipartite_matching(csr_array((np.ones(len(people)), (people, values))), perm_type="column")
    distinct, first = np.unique(people, return_index=True)
    return first[partners[distinct] >= 0]


def _cells(table: Table, name: str) -> list[Floats]:
    """Arrays that together tell any two different cells of this column apart."""
    cells = table.generalized.get(name)
    parts = [table.values[:, table.index(name)]]
    if isinstance(cells, Intervals):
        parts += [cells.low, cells.high, cells.missing]  # type: ignore[list-item]
    elif isinstance(cells, Sets):
        parts += [*np.packbits(cells.holds, axis=1).T, cells.missing]  # type: ignore[list-item]
    return [np.asarray(part, dtype=np.float64) for part in parts]


def _numbered(parts: list[Floats] | list[Ints], rows: int) -> Ints:
    """One number for each distinct combination, in sorted order, with missing last."""
    numbers, size = np.zeros(rows, dtype=np.int64), 1
    for part in parts:
        distinct = np.unique(part, return_counts=True)[0]  # With counts, numpy sorts rather than hashes.
        if size * len(distinct) >= 2**63:
            numbers, size = np.unique(numbers, return_inverse=True)[1], rows
        if len(distinct) > 1:
            numbers, size = numbers * len(distinct) + np.searchsorted(distinct, part), size * len(distinct)
    return np.unique(numbers, return_inverse=True)[1]


def _farthest(groups: Ints, values: Ints, *, ordered: bool) -> float:
    """The largest earth mover's distance from a group to the whole (Li, Li and Venkatasubramanian 2007)."""
    whole = np.bincount(values) / len(values)
    farthest = 0.0
    for group in np.split(values[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1]):
        surplus = np.bincount(group, minlength=len(whole)) / len(group) - whole
        distance = np.abs(surplus.cumsum()).sum() / max(len(whole) - 1, 1) if ordered else np.abs(surplus).sum() / 2
        farthest = max(farthest, float(distance))
    return farthest
