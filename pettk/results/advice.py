"""A recommendation in words: the reason, the notes under it, and the command to run next."""

import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence

from pettk.base import Estimate
from pettk.base.options import flags
from pettk.data.summary import DataSummary
from pettk.results.records import Cell, Limits, RunSummary

_MOST_NAMED = 4


def reason(cell: Cell, cells: Sequence[Cell], run: RunSummary, limits: Limits) -> str:
    """Three sentences: why this cell, what it guarantees, and what the measurement does not cover."""
    assert cell.risk
    metric = run.headline or ""
    figure = cell.figure(metric)
    assert figure
    alike = (other for other in cells if (other.model, other.model_params) == (cell.model, cell.model_params))
    plain = next((other.figure(metric) for other in alike if other.baseline and other is not cell), None)
    against = [f"{plain.value:.3f} with no PET"] if plain else []
    against += [f"{run.majority[metric]:.3f} for {run.guess}"] if metric in run.majority else []
    first = (
        f"The most useful choice within the risk limit of {limits.max_risk:g} is {cell.label}: its measured risk is "
        f"{cell.risk.value:.3f} (up to {cell.risk.high:.3f}) and its {metric}, by which the choices were ranked, is "
        f"{figure.value:.3f}{', against ' + ' and '.join(against) if against else ''}."
    )
    guarantee = cell.guarantee
    if guarantee.kind == "none":
        second = "It has no formal guarantee, so a stronger attack than those tried could find more"
    else:
        kind = "k-anonymity with " * (guarantee.kind == "k-anonymity")
        caveats = ", ".join(caveat.rstrip(".") for caveat in guarantee.caveats)
        second = f"Its guarantee is {kind}{guarantee.summary}" + (f" (caveats: {caveats})" if caveats else "")
    if run.share == "model" or not cell.publishes:
        second += "; share only the model, not the table that it learnt from"
    return f"{first} {second}. {_scope(run)}"


def refusal(
    cells: Sequence[Cell], closest: int | None, ruled_out: Sequence[Sequence[str]], run: RunSummary, limits: Limits
) -> str:
    """Why nothing is recommended, and what came closest."""
    if closest is not None:
        return (
            f"No cell qualifies at the risk limit of {limits.max_risk:g}. The closest is {cells[closest].label}, but "
            f"{listed(ruled_out[closest], most=None)}. {_scope(run)}"
        )
    if any(cell.status == "ok" and (not cell.baseline or run.share == "model") for cell in cells):
        return "No cell can be recommended: no attack gave a figure, so the risk is unknown, not low."
    return "No PET was measured, so none can be recommended."


def _scope(run: RunSummary) -> str:
    part = "half the rows" if run.train_fraction == 0.5 else f"{run.train_fraction:.0%} of the rows"
    return (
        f"Risk was measured on {part}, so it can differ on the whole table; this choice and the report were made "
        "from the real rows and are outside any ε."
    )


def notes_on_choice(cell: Cell, ties: Sequence[Cell], run: RunSummary, limits: Limits) -> Iterator[str]:
    assert cell.risk
    if ties:
        high, safest = min((tie.risk.high, tie.label) for tie in ties if tie.risk)
        tied = f"Its utility cannot be told from that of {listed([tie.label for tie in ties])}."
        # Less than half the interval's reach is within what another seed would give.
        clearly_safer = cell.risk.high - high > (cell.risk.high - cell.risk.value) / 2
        yield tied + f" The safest tie is {safest}, with a risk of up to {high:.3f}." * clearly_safer
    if limits.max_risk - cell.risk.high < (cell.risk.high - cell.risk.value) / 2:
        yield "Its risk is close to the limit, so another seed could put it over; confirm it with more --repeats."
    if cell.dp_check and cell.dp_check.advantage_ceiling > limits.max_risk:
        yield (
            f"Its guarantee alone would allow a risk of {cell.dp_check.advantage_ceiling:.2f}; that it is within the "
            "limit was measured, not proven."
        )
    table = cell.exposures(run.share).get("table")
    if table and table.inference is None:
        yield "Whether its table helps to infer a hidden value was not measured."
    if run.share != "model":
        yield from weaknesses(cell, run)
    yield from cell.guarantee.explained()


def weaknesses(cell: Cell, run: RunSummary) -> Iterator[str]:
    """What the recipient of its table should not rely on."""
    for metric, limit in run.weak.items():
        found, bound = cell.utility.get(metric), Estimate(limit, limit, limit)
        if found and run.oriented(metric, found).high < run.oriented(metric, bound).value:
            where = f": {listed(cell.remarks[metric])}" if metric in cell.remarks else ""
            yield f"Its table is weak in {metric} ({found.value:.3f}){where}."


def notes_on_closest(cell: Cell, limits: Limits) -> Iterator[str]:
    if cell.risk and cell.risk.value <= limits.max_risk < cell.risk.high:
        yield "Only the upper end of its risk is over the limit. More rows, or more --repeats, narrow the interval."


def note_on_tables(best: Cell | None) -> str:
    """For a user who may need data to publish, where the recommended PET protects a model."""
    if best is None:
        return "No PET that yields a table to publish qualifies."
    return f"To publish a table, the most useful choice that qualifies is {best.label}; --share table recommends it."


def note_on_baselines(safe: Sequence[Cell]) -> str:
    """An unprotected model can be within the limits. That is worth knowing, and says nothing of the raw table."""
    return (
        f"With no PET, {listed([cell.model_label or cell.model for cell in safe])} also stayed within the limits. That "
        "covers the trained model only, never the raw table, and carries no guarantee; --share model lets it be "
        "recommended."
    )


def command(cell: Cell, data: DataSummary, run: RunSummary) -> str | None:
    """What makes the protected table, or model, from the whole table, read as it was read for this run."""
    if cell.baseline:
        return None
    pet = cell.pet_label or cell.pet
    options = dict(run.data_options)
    if (source := options.pop("data", None)) is None:
        roles = {"target": data.target, "quasi_identifiers": data.quasi_identifiers, "sensitive": data.sensitive}
        options = {name: value for name, value in (roles | {"group": run.group}).items() if value} | options
    # Under --share model the table's own risk was not weighed, so no command here may make one.
    if cell.publishes and run.share != "model":
        words = flags({"data": source or "FILE", **options})
        return shell_line(["pettk", "protect", *words, "--pet", *pet.split(), "--out", "protected.csv"])
    options = {"target": data.target, **options, "pet": pet}
    options = {name: value for name, value in options.items() if value is not None}
    table = repr(source) if source else "data"
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    model = cell.model_label or cell.model
    # A scikit-learn classifier's label is the call that builds it, not a spec.
    model = model if model.startswith(f"{cell.model}(") else repr(model)
    return f"pettk.private_model({table}, {keywords}, model={model})"


def shell_line(words: Sequence[str]) -> str:
    """Quoted for this system's shell. cmd.exe does not know single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def above(value: float, limit: float) -> str:
    """With as many digits as it takes for a figure just over the limit not to read as equal to it."""
    digits = next((digits for digits in range(3, 8) if round(value, digits) > limit), 8)
    return f"{value:.{digits}f} (limit {limit:g})"


def listed(names: Sequence[str], most: int | None = _MOST_NAMED) -> str:
    if most and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
