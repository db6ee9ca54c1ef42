"""Running a study: its experiments through `evaluate`, then its findings to a folder."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache
from pathlib import Path

from pettk.base import Claim, Dataset, Experiment, Findings, InputError, Study, Table, Unavailable
from pettk.base.files import replacing, write_text
from pettk.base.jsonable import plain
from pettk.base.options import flags, taking
from pettk.components.registry import registry
from pettk.components.specs import resolve, resolve_one
from pettk.data.options import TableOptions
from pettk.protocol.settings import Execution
from pettk.report.results import Results
from pettk.workflows.evaluate import evaluate


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    """What `pettk.reproduce` found."""

    claims: tuple[Claim, ...]
    notes: tuple[str, ...]
    """What to know before reading the claims: which data was missing, and what stood in for it."""
    results: dict[str, Results]
    """By experiment."""

    @property
    def failed(self) -> bool:
        """Whether any cell, attack or metric broke."""
        return any(results.failed for results in self.results.values())


@taking(Execution)
def reproduce(
    study: str | Study,
    *,
    out: str | os.PathLike[str],
    quick: bool = False,
    download: bool = False,
    progress: bool = False,
    settings: Execution,
) -> Reproduction:
    """Run a study, such as "razi", and write its claims, figures, tables and results under `out`.

    `download` lets a data set that is not in `PETTK_DATA` fetch itself. An experiment whose data is missing is left
    out, with a note; if that leaves none, this raises `Unavailable`. The other arguments are those of `evaluate`.
    """
    chosen: Study = resolve_one(Study.kind, study)
    if quick:
        chosen = replace(chosen, quick=True)
    experiments = list(chosen.experiments())
    _check(chosen, experiments)
    runnable, notes = _with_data(experiments, download)
    if not runnable:
        raise Unavailable(f"{chosen.name} has no data to run on: {'. '.join(notes)}")
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}; name another in --out") from None
    if progress:
        print(*(f"pettk: note: {note}\n" for note in notes), sep="", end="", file=sys.stderr)

    results = {}
    for number, (experiment, (dataset, table)) in enumerate(runnable, start=1):
        if progress:
            print(f"Experiment {number} of {len(runnable)}: {experiment.name}, on {dataset.label}", file=sys.stderr)
        arguments = {f.name: getattr(experiment, f.name) for f in fields(Experiment) if f.name not in ("name", "data")}
        found = evaluate(table, **arguments, **settings.given(), progress=progress)
        results[experiment.name] = _named(found, dataset, experiment)
        results[experiment.name].save(folder / experiment.name)

    findings = chosen.findings(results)
    findings = replace(findings, notes=(*findings.notes, *notes, *_unmeasured(results)))
    _write(findings, folder, title=f"{chosen.label}, seed {settings.seed}")
    return Reproduction(claims=tuple(findings.claims), notes=tuple(findings.notes), results=results)


def claims_json(claims: Sequence[Claim]) -> str:
    return json.dumps([asdict(claim) for claim in claims], indent=1) + "\n"


def _write(findings: Findings, folder: Path, *, title: str) -> None:
    write_text(folder / "claims.json", claims_json(findings.claims))
    for name, text in registry().ask("pettk_findings", findings=findings, title=title).items():
        write_text(folder / name, text)
    try:
        for name, figure in findings.figures.items():
            with replacing(folder / f"{name}.png") as partial:
                figure.savefig(partial)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}; name another folder in --out") from None


def _with_data(
    experiments: Sequence[Experiment], download: bool
) -> tuple[list[tuple[Experiment, tuple[Dataset, Table]]], list[str]]:
    """The experiments that have a data set, each with its first; and why any data set is missing.

    Each is loaded once, and before any training, so that a missing one is known at the start.
    """
    missing: dict[str, None] = {}

    @cache
    def load(spec: str) -> tuple[Dataset, Table] | None:
        dataset = resolve_one(Dataset.kind, spec)
        try:
            return dataset, (dataset.downloading() if download else dataset).load()
        except Unavailable as error:
            missing[str(error)] = None
            return None

    runnable = [(one, data) for one in experiments if (data := next(filter(None, map(load, one.data)), None))]
    return runnable, list(missing)


def _check(study: Study, experiments: Sequence[Experiment]) -> None:
    """Find a mistake in the last experiment before the first one runs."""
    names = [experiment.name for experiment in experiments]
    if not names:
        raise InputError(f"the study {study.name!r} declares no experiment")
    for experiment in experiments:
        if names.count(experiment.name) > 1 or not experiment.name.replace("-", "_").isidentifier():
            raise InputError(
                f"the study {study.name!r} has an experiment named {experiment.name!r}; "
                "each needs a name of its own, made of letters, digits and hyphens"
            )
        for kind in ("pets", "models", "attacks", "metrics"):
            resolve(kind, getattr(experiment, kind) or ())


def _named(results: Results, dataset: Dataset, experiment: Experiment) -> Results:
    """As if `evaluate` had been given the data set, and not its table."""
    options = {"data": dataset.label, **plain(TableOptions(quasi_identifiers=experiment.quasi_identifiers).given())}
    run = replace(results.run, data_arguments=tuple(flags(options)), data_options=options)
    return replace(results, data=replace(results.data, name=dataset.label), run=run)


def _unmeasured(results: dict[str, Results]) -> list[str]:
    notes = []
    for name, found in results.items():
        if cells := [cell for cell in found.cells if cell.status != "ok" or cell.errors]:
            reason = cells[0].reason or next(iter(cells[0].errors.values()), cells[0].status)
            notes.append(
                f"{name}: {len(cells)} of {len(found.cells)} cells were not measured in full; "
                f"the first is {cells[0].pet_label}: {reason}"
            )
    return notes
