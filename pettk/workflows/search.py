"""`pettk.search`: the best setting of each PET, confirmed on fresh splits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from pettk.base import PET, InputError, Model, RecipientMetric, UtilityMetric
from pettk.base.options import taking
from pettk.base.seeds import generator
from pettk.components.attempts import attempt
from pettk.data.options import TableOptions
from pettk.protocol.bisection import Bisection
from pettk.protocol.choices import Choices, at_epsilon
from pettk.protocol.settings import SearchSettings
from pettk.report.results import Results
from pettk.results.objections import Objection, limits_for, objections, unsafe
from pettk.results.preview import Preview
from pettk.results.recommendation import Ranking
from pettk.results.records import FEW_ROUNDS, SCREENED, Cell, Limits
from pettk.run.progress import Waiting, announce
from pettk.run.session import Session
from pettk.workflows.evaluate import concluded, previewed

_CLEARLY = 0.03
"""How far from the goal two rounds must leave a probe to settle it, as a share of the unprotected figure."""
_MOST_CONFIRMATIONS = 8
_PROBES = 5
"""About how many full evaluations of each PET a search amounts to."""

Pair: TypeAlias = tuple[PET, Model]


@taking(SearchSettings, beside=TableOptions)
def search(
    data: Any = None,
    *,
    settings: SearchSettings,
    target: str | None = None,
    progress: bool = False,
    **table_options: Any,
) -> Results:
    """Bisect each PET's privacy dial, and recommend the best setting that holds on fresh splits.

    With `min_utility`, that is the most protective setting whose interval's lower end keeps that share of the same
    model's unprotected figure. Otherwise it is the most useful setting within `max_risk`. The other arguments are those
    of `evaluate`; a value given for a dial is ignored.
    """
    session = Session(data, TableOptions(target=target, **table_options), settings, reserves=True)
    return _Search(session, settings, progress).run()


@taking(SearchSettings, beside=TableOptions)
def preview_search(data: Any = None, *, settings: SearchSettings, **table_options: Any) -> Preview:
    """The first probes of a search, and a forecast for all of it."""
    session = Session(data, TableOptions(**table_options), settings, reserves=True)
    return _Search(session, settings, progress=False).preview()


class _Search:
    def __init__(self, session: Session, settings: SearchSettings, progress: bool) -> None:
        self.session, self.settings, self.progress = session, settings, progress
        self.goal = settings.min_utility
        if not session.choices.attacks or session.choices.headline is None:
            raise InputError("a search needs a risk and a utility to go by; leave --attack none out")
        table, most = session.loaded.table, settings.max_epsilon
        dials = (
            Bisection(pet, model, safest_first=bool(self.goal), loosest=at_epsilon(pet, model, table, most))
            for pet, model in session.choices.pairs
            if not pet.baseline
        )
        self.dials = list({(dial.settings[0].spec, dial.model.spec): dial for dial in dials}.values())
        if not self.dials:
            raise InputError("there is no PET to search; name one with --pet, or leave the flag out")
        self.first = session.plan(self._choices([(w.settings[w.next or 0], w.model) for w in self.dials], attack=True))
        self.run_summary = replace(session.summary(self.first), kind="search", min_utility=self.goal)
        self.cells: dict[tuple[str, str], Cell] = {}
        self.shortfalls: dict[tuple[str, str], Objection] = {}
        if settings.required:
            train = self.first.context.train(0)
            stated = {dial: attempt(dial.settings[0].guarantee, train, dial.model) for dial in self.dials}
            self.dials = [
                w for w, said in stated.items() if not said.ok or said.value.kind == settings.required
            ] or self.dials

    def preview(self) -> Preview:
        found = previewed(self.session, self.first, self.first.order)
        return replace(found, forecast=replace(found.forecast, seconds=found.forecast.seconds * _PROBES))

    def run(self) -> Results:
        if self.progress:
            announce(self.preview().forecast)
        session, deadline = self.session, self.session.deadline
        # A third of any time limit is kept for the confirmation, without which nothing can be recommended.
        session.deadline -= (self.settings.time_limit or 0) / 3
        self._bisect()
        stopped, unfinished = session.stopped, [dial for dial in self.dials if dial.next is not None]
        session.deadline, session.stopped = deadline, stopped if stopped == "interrupted" else None
        confirmed = self._confirm()
        keys = sorted(self.cells, key=self._place)
        first = "the search put another choice first, so " * bool(confirmed)
        unconfirmed = "unconfirmed", f"{first}it was not confirmed on fresh splits"
        barred = {at: self.shortfalls.get(key, unconfirmed) for at, key in enumerate(keys) if key not in confirmed}
        names = (f"the search of {dial.settings[0].name}" for dial in unfinished)
        run = replace(self.run_summary, stopped=session.stopped or stopped, unfinished=tuple(dict.fromkeys(names)))
        return concluded(session, run, [self.cells[key] for key in keys], barred)

    def _bisect(self) -> None:
        """All PETs step together, so that the workers stay busy and each has an answer early."""
        while (dials := [dial for dial in self.dials if dial.next is not None]) and not self.session.stopped:
            few = self.settings.screening and self.settings.repeats > FEW_ROUNDS and any(dial.screens for dial in dials)
            probes = {dial: dial.next or 0 for dial in dials if dial.screens or not few}
            pairs = [(dial.settings[index], dial.model) for dial, index in probes.items()]
            measured = self._measure(pairs, SCREENED if few else "tried", attack=not self.goal)
            for (dial, index), pair in zip(probes.items(), pairs, strict=True):
                if found := measured.get(_key(pair)):
                    dial.tell(index, self._screen(pair, *found) if few else self._passes(pair, *found))
                    if self.goal and not few and 0 < self.goal - (kept := self._kept(*found, "low")) < _CLEARLY:
                        dial.near_misses[index] = kept

    def _screen(self, pair: Pair, cell: Cell, baseline: Cell | None) -> bool | None:
        """What two rounds show, if they show it clearly. They have no references, so they understate a risk."""
        if cell.status != "ok":
            # Most often a setting too strict for the table, such as a k above its rows.
            return not self.goal
        if not self.goal:
            return False if cell.risk and cell.risk.value > self._limits.max_risk else None
        if (kept := self._kept(cell, baseline, "value")) < self.goal - _CLEARLY:
            self._fell_short(pair, kept, self.goal)
            return False
        return True if kept > max(self.goal + 2 * _CLEARLY, 0.997) else None

    def _passes(self, pair: Pair, cell: Cell, baseline: Cell | None) -> bool:
        if cell.status != "ok":
            return not self.goal
        if not self.goal:
            return not any(unsafe(cell, self.run_summary, self._limits))
        self.shortfalls.pop(_key(pair), None)
        if (kept := self._kept(cell, baseline, "low")) < self.goal:
            self._fell_short(pair, kept, self.goal)
        return kept >= self.goal

    def _fell_short(self, pair: Pair, kept: float, goal: float) -> None:
        share = f"{math.floor(max(kept, 0) * 1000) / 10:g}% of the {self.run_summary.headline}"
        self.shortfalls[_key(pair)] = "goal", f"it may keep only {share}, where the goal is {goal * 100:g}%"

    def _kept(self, cell: Cell, baseline: Cell | None, end: str) -> float:
        """The share of the baseline's figure that the cell keeps. Where lower is better, the inverse ratio."""
        run = self.run_summary
        own, plain = cell.figure(run.headline), baseline and baseline.figure(run.headline)
        if not own or not plain or plain.value <= 0:
            return 0.0
        figure = getattr(run.oriented(run.headline, own), end)
        return (
            figure / plain.value if run.better.get(run.headline or "") != "lower" else plain.value / max(-figure, 1e-12)
        )

    def _confirm(self) -> list[tuple[str, str]]:
        """The winner is partly lucky, so it must pass again on fresh splits; so must a rival that then overtakes it."""
        places = {at: self._winner(dial) for at, dial in enumerate(self.dials) if dial.found is not None}
        pairs = {at: (self.dials[at].settings[index], self.dials[at].model) for at, index in places.items()}
        if len(pairs) > 1 or not self.goal:
            self._measure(list(pairs.values()) if self.goal else [], "tried", attack=True)
            pairs = {at: pair for at, pair in pairs.items() if self._merit(pair) < math.inf}
        field, fresh = {at: self.cells[_key(pair)] for at, pair in pairs.items()}, 0
        confirmed: dict[int, tuple[str, str]] = {}
        for turn in range(_MOST_CONFIRMATIONS):
            if not field or (at := Ranking(self.run_summary, [*field.values()]).choose(field)[0]) in confirmed:
                break
            pair = self.dials[at].settings[places[at]], self.dials[at].model
            fresh = fresh if confirmed else int(generator(self.settings.seed, "confirm", turn).integers(2**31))
            found = self._measure([pair], "confirmed", attack=True, seed=fresh).get(_key(pair))
            if found and self._passes(pair, *found) and self._merit(pair) < math.inf:
                field[at], confirmed[at] = found[0], _key(pair)
                continue
            # The next setting of this PET is about as good. One that failed for another reason gives up its place.
            places[at] += 1
            if places[at] == len(self.dials[at].settings) or (found and self._passes(pair, *found)):
                del field[at]
            elif found and found[0].figure(self.run_summary.headline):
                field[at] = found[0]
        return [*confirmed.values()]

    def _winner(self, dial: Bisection) -> int:
        """Without a goal, the most useful setting that passed need not be the least protective one."""
        passed = sorted(index for index, outcome in dial.outcomes.items() if outcome)
        return (
            passed[0] if self.goal else min(passed[::-1], key=lambda at: self._merit((dial.settings[at], dial.model)))
        )

    def _merit(self, pair: Pair) -> float:
        """Lower is better; infinite for a cell that cannot be recommended."""
        cell, run = self.cells.get(_key(pair)), self.run_summary
        figure = cell and not objections(cell, self.session.data, run, self._limits) and cell.figure(run.headline)
        return -run.oriented(run.headline, figure).value if figure else math.inf

    def _measure(
        self, pairs: Sequence[Pair], stage: Any, *, attack: bool, seed: int | None = None
    ) -> dict[tuple[str, str], tuple[Cell, Cell | None]]:
        """Each finished pair's cell beside its baseline's. A later measurement of a setting replaces an earlier one."""
        if not pairs or self.session.stopped:
            return {}
        choices = self._choices(pairs, attack=attack, every=stage == "confirmed")
        plan = self.session.plan(choices, repeats=FEW_ROUNDS if stage == SCREENED else None, seed=seed)
        with Waiting(f"searching; {len(self.cells)} settings tried", shown=self.progress):
            cells = self.session.measure(plan, plan.order, progress=False)
        found = {
            _key(choices.pairs[at]): cell.as_screened() if stage == SCREENED else replace(cell, stage=stage)
            for at, cell in cells.items()
        }
        baselines = {model: cell for (_, model), cell in found.items() if cell.baseline}
        self.cells |= {key: cell for key, cell in found.items() if stage != SCREENED or key not in self.cells}
        return {
            key: (cell, baselines.get(key[1]))
            for key, cell in found.items()
            if key[1] in baselines or not self.session.stopped
        }

    def _choices(self, pairs: Sequence[Pair], *, attack: bool, every: bool = False) -> Choices:
        """With their own baselines, or with `every` one, for the cost to be stated against the best."""
        whole = self.session.choices
        models = {model.spec for _, model in pairs}
        baselines = [pair for pair in whole.pairs if pair[0].baseline and (every or pair[1].spec in models)]
        whole = replace(whole, pairs=(*baselines, *pairs), panel=True)
        if attack or not isinstance(whole.headline, UtilityMetric | RecipientMetric):
            return whole
        return replace(whole, attacks=(), metrics=(whole.headline,))

    def _place(self, key: tuple[str, str]) -> tuple[int, int]:
        """Baselines first, then each PET's settings in the order of its dial."""
        for number, dial in enumerate(self.dials):
            specs = [(pet.spec, dial.model.spec) for pet in dial.settings]
            if key in specs:
                return number, specs.index(key)
        return -1, 0

    @property
    def _limits(self) -> Limits:
        return limits_for(self.settings.max_risk, self.settings.required, self.settings.max_epsilon)


def _key(pair: Pair) -> tuple[str, str]:
    return pair[0].spec, pair[1].spec
