"""What the anonymisers share: k, l and t, the checks on them, and the guarantee."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pettk.api import (
    ANY_TASK,
    PET,
    Dial,
    Guarantee,
    Incompatible,
    InputError,
    Intervals,
    Ints,
    Model,
    Release,
    Sets,
    Table,
    param,
)
from pettk_plugins.anonymization.criteria import Criteria
from pettk_plugins.anonymization.loss import information_lost


def check_k(name: str, k: int, table: Table) -> None:
    if not table.identifying:
        raise Incompatible(
            f"{name}: no column is a quasi-identifier, since the only feature, {table.sensitive!r}, is the "
            "sensitive one"
            if table.features.names == (table.sensitive,)
            else f"{name}: no column is a quasi-identifier; name some in --quasi-identifiers"
        )
    if k > (count := len(np.unique(table.persons))):
        units = "rows" if table.people is None else "people"
        raise InputError(f"{name}: k={k} cannot be met by {count} {units}; give a smaller k")


@dataclass(frozen=True, kw_only=True)
class Anonymizer(PET):
    """A subclass says which rows to keep and how to generalise their quasi-identifiers."""

    publishes = keeps_rows = True
    tasks = ANY_TASK
    dial = Dial("k", "higher", (2, 500))
    promise = "k-anonymity, with l-diversity and t-closeness if asked"

    k: int = param(5, "The fewest rows, or with --group people, that share their quasi-identifiers.", at_least=1)
    l: int | None = param(
        None, "The fewest distinct sensitive values in a group, each from another person.", at_least=1
    )
    t: float | None = param(
        None, "The farthest that a group's sensitive values may lie from the release's.", above=0, at_most=1
    )

    def check(self, table: Table) -> None:
        check_k(self.name, self.k, table)
        if self.l is None and self.t is None:
            return
        criteria = Criteria.of(table, self.k, self.l, self.t)
        sensitive = criteria.sensitive
        if not sensitive.name:
            raise InputError(
                f"{self.name}: l and t protect a sensitive column, and this table has no target to stand for one; "
                "name it in --sensitive"
            )
        if sensitive.name in table.identifying:
            raise InputError(
                f"{self.name}: l and t cannot protect {sensitive.name!r} while it is a quasi-identifier; "
                "leave it out of --quasi-identifiers"
            )
        whole = np.arange(len(table)), np.zeros(len(table), dtype=np.int64), np.array([len(table)])
        if self.l is not None and self.l > (distinct := int(criteria.diversity(*whole)[0])):
            apart = "" if table.people is None else " from different people"
            raise InputError(
                f"{self.name}: l={self.l} cannot be met, since column {sensitive.name!r} has {distinct} distinct "
                f"value{'s' * (distinct != 1)}{apart}; give a smaller l, or another column in --sensitive"
            )

    def guarantee(self, train: Table, model: Model | None = None) -> Guarantee:
        caveats = ("quasi-identifiers-only", "no-formal-bound")
        return Guarantee(
            kind="k-anonymity",
            k=self.k,
            l=self.l,
            t=self.t,
            caveats=caveats,
            unit="row" if train.people is None else "person",
        )

    def release(self, train: Table, rng: Generator) -> Release:
        try:
            self.check(train)
        except InputError as error:
            # The whole table may have passed, and one round's share of it not.
            raise Incompatible(str(error)) from None
        sources, cells, groups = self._anonymize(train, Criteria.of(train, self.k, self.l, self.t))
        table = train.take(sources).generalize(cells)
        details = {
            "rows-suppressed": float(len(train) - len(sources)),
            "information-lost": information_lost(train, table, sources),
            "groups": float(groups),
        }
        return Release(table, sources, details)

    def _anonymize(self, train: Table, criteria: Criteria) -> tuple[Ints, dict[str, Intervals | Sets], int]:
        """The rows to release, their cells in each column that changes, and the number of groups."""
        raise NotImplementedError
