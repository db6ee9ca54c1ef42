"""A recommendation in words: the reason, the notes under it, and the command to run next."""

import math
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pettk.base import Estimate
from pettk.base.errors import listed
from pettk.base.options import flags
from pettk.data.summary import DataSummary
from pettk.results.records import Cell, Limits, RunSummary


def reason(cell: Cell, cells: Sequence[Cell], run: RunSummary, limits: Limits, beside: Sequence[str] = ()) -> str:
    """Three sentences: why this cell, what it guarantees, and what the measurement does not cover."""
    assert cell.risk
    metric = run.headline or ""
    figure = cell.figure(metric)
    assert figure
    alike = (other for other in cells if (other.model, other.model_params) == (cell.model, cell.model_params))
    plain = next((other.figure(metric) for other in alike if other.baseline and other is not cell), None)
    against = [f"{plain.value:.3f} with no PET"] if plain else []
    against += [f"{run.majority[metric]:.3f} for {run.guess}"] if metric in run.majority else []
    aim = f"most useful choice within the risk limit of {limits.max_risk:g}"
    if run.min_utility:
        aim = f"most protective choice that keeps {run.min_utility * 100:g}% of the {metric}"
    if assumption := cell.assumption(run):
        aim += f", on the assumption that {assumption},"
    aim += ", confirmed on fresh splits," * (run.kind == "search")
    first = (
        f"The {aim} is {cell.label}: its measured risk is "
        f"{cell.risk.value:.3f} (up to {cell.risk.high:.3f}) and its {metric}, by which the choices were ranked, is "
        f"{figure.value:.3f}{', against ' + ' and '.join(against) if against else ''}."
    )
    first += "".join(f" Its {name}, which counted as much, is {cell.utility[name].value:.3f}." for name in beside)
    guarantee = cell.guarantee
    if guarantee.kind == "none":
        second = "It has no formal guarantee, so a stronger attack than those tried could find more"
    else:
        kind = "k-anonymity with " * (guarantee.kind == "k-anonymity")
        caveats = ", ".join(caveat.rstrip(".") for caveat in guarantee.caveats)
        second = f"Its guarantee is {kind}{guarantee.summary}" + (f" (caveats: {caveats})" if caveats else "")
    if run.kind == "audit":
        return f"It is within the risk limit of {limits.max_risk:g}: {first.partition(': ')[2]} {second}."
    if run.share == "model" or not cell.publishes:
        second += "; share only the model, not the table that it learnt from"
    return f"{first} {second}. {_scope(run)}"


def refusal(
    cells: Sequence[Cell], closest: int | None, ruled_out: Sequence[Sequence[str]], run: RunSummary, limits: Limits
) -> str:
    """Why nothing is recommended, and what came closest."""
    if closest is not None and run.kind == "audit":
        return f"It does not meet the limits: {listed(ruled_out[closest], most=None)}."
    if closest is not None:
        return (
            f"No cell qualifies at the risk limit of {limits.max_risk:g}. The closest is {cells[closest].label}, but "
            f"{listed(ruled_out[closest], most=None)}. {_scope(run)}"
        )
    if run.min_utility and not run.stopped:
        return f"No setting was shown to keep {run.min_utility * 100:g}% of the {run.headline}."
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
    if 0 <= limits.max_risk - cell.risk.high < (cell.risk.high - cell.risk.value) / 2:
        yield "Its risk is close to the limit, so another seed could put it over; confirm it with more --repeats."
    if cell.dp_check and cell.dp_check.advantage_ceiling > limits.max_risk:
        yield (
            f"Its guarantee alone would allow a risk of {cell.dp_check.advantage_ceiling:.2f}; that it is within the "
            "limit was measured, not proven."
        )
    table = cell.exposures(run.share).get("table")
    if table and table.inference is None:
        yield "Whether its table helps to infer a hidden value was not measured."
    yield from cell.guarantee.explained()
    yield from (f"{note[:1].upper()}{note[1:].rstrip('.')}." for note in cell.notes)


def weaknesses(cell: Cell, cells: Sequence[Cell], run: RunSummary) -> Iterator[str]:
    """What the recipient of its table should not rely on: where it is past a metric's `weak`, and the real rows."""
    for metric, level in sorted(run.weak.items(), key=lambda item: item[0] not in run.decisive):
        real = next((other.utility[metric] for other in cells if other.baseline and metric in other.utility), None)
        if cell.publishes and metric in run.decisive and metric in cell.remarks:
            lost = listed(cell.remarks[metric], most=8)
            yield f"Its table scores {cell.utility[metric].value:.2f} in {metric}, where the real rows score 1: {lost}."
        elif cell.publishes and (found := cell.utility.get(metric)):
            bounds = [Estimate(level, level, level), *filter(None, [real])]
            if run.oriented(metric, found).high < min(run.oriented(metric, bound).low for bound in bounds):
                against = f", against {real.value:.3f} for the real rows" if real else ""
                where = f": {listed(cell.remarks[metric])}" if metric in cell.remarks else ""
                yield f"Its table is weak in {metric} ({found.value:.3f}{against}){where}."
            elif metric in run.checked:
                yield f"Its table scores {found.value:.3f} in {metric} ({found.low:.3f} to {found.high:.3f})."


def unfitness(cell: Cell, run: RunSummary) -> Iterator[str]:
    """A DP method keeps only the structure that is declared."""
    for metric, level in run.unfit.items() if cell.guarantee.kind == "dp" and run.share != "model" else ():
        found = cell.utility.get(metric) if cell.publishes else None
        if found and run.oriented(metric, found).high < run.oriented(metric, Estimate(level, level, level)).low:
            where = f", since {listed(cell.remarks[metric])}" if metric in cell.remarks else ""
            yield f"its {metric} is {found.value:.2f}{where}"


def notes_on_run(run: RunSummary) -> Iterator[str]:
    if run.stopped:
        why = "was interrupted" if run.stopped == "interrupted" else "reached its time limit"
        yield f"The run {why}." + (f" Not finished: {listed(run.unfinished, most=None)}." if run.unfinished else "")
    if run.sampled_from:
        yield (
            f"The figures are for a sample of the {run.sampled_from:,} rows. Fewer rows usually mean more risk, and "
            "less utility at the same ε."
        )
    if run.kind == "search":
        yield "The search chose among settings by looking at the real rows, so that choice lies outside any ε."


def next_steps(
    cells: Sequence[Cell], closest: int | None, data: DataSummary, run: RunSummary, limits: Limits
) -> tuple[tuple[str, ...], str | None]:
    """What to try where nothing qualifies, and a command to start with."""
    steps, command = [], None
    risks = [cell.risk for cell in cells if cell.risk and not cell.baseline]
    if run.kind == "audit":
        return ("Do not hand it over as it is. `pettk evaluate` compares ways to protect the same table.",), None
    if any(any(unfitness(cell, run)) for cell in cells):
        steps.append(
            "A DP table keeps only the rules that a --schema declares. `pettk inspect --write-schema` lists the lines; "
            "declare those that you knew without the rows, switch off the others with `off:`, and run again."
        )
    if run.stopped:
        steps.append("Run the same command again, with more time. What has finished is cached.")
    if run.test_on == "released":
        steps.append("Run again without --test-on released, so that utility is measured on real rows.")
    elif run.min_utility:
        pass  # Such a search attacks only the settings that reach its goal, so its risks say nothing of the others.
    elif not risks:
        steps.append("Run again with a PET and the default attacks, so that there is a risk to go by.")
    elif (least := min(risk.high for risk in risks)) > limits.max_risk > min(risk.value for risk in risks):
        steps.append(
            f"On {data.rows:,} rows, no interval ended below {least:.3f}, so a limit of {limits.max_risk:g} is hard to "
            "show for any PET. More rows or more --repeats narrow the intervals; a DP guarantee needs no measurement."
        )
    if run.min_utility:
        steps.append(f"Ask for less than --min-utility {run.min_utility:g}, or search without it.")
    elif risks and run.kind == "evaluate" and run.test_on == "real":
        steps.append("Search each PET's settings for one that is within the limit, with the command below.")
        asked = {"share": run.share if data.target else None, "max_risk": limits.max_risk, "require": limits.require}
        options = {"data": "FILE", **_table_options(data, run), **run.step_options}
        options |= {name: value for name, value in asked.items() if value is not None}
        command = shell_line(["pettk", "search", *_flags(options), "--out", "search"])
    if risks:
        steps.append("Hand over less: --drop the columns that the recipient does not need, and evaluate again.")
    if closest is not None and (risk := cells[closest].risk) and risk.high > limits.max_risk:
        steps.append(
            f"If those responsible accept a risk of up to {math.ceil(risk.high * 100) / 100:g}, give that as "
            f"--max-risk to weigh {cells[closest].label} again."
        )
    return tuple(steps), command


def notes_on_closest(cell: Cell, limits: Limits) -> Iterator[str]:
    if cell.risk and cell.risk.value <= limits.max_risk < cell.risk.high:
        yield "Only the upper end of its risk is over the limit. More rows, or more --repeats, narrow the interval."


def note_on_tables(best: Cell | None) -> str:
    """For a user who may need data to publish, where the recommended PET protects a model."""
    if best is None:
        return "No PET that yields a table to publish qualifies."
    return f"Of the choices that make a table, {best.label} is the best that qualifies; --share table ranks the tables."


def note_on_baselines(safe: Sequence[Cell]) -> str:
    """An unprotected model can be within the limits. That is worth knowing, and says nothing of the raw table."""
    return (
        f"With no PET, {listed([cell.model_label or cell.model for cell in safe])} also stayed within the limits. That "
        "covers the trained model only, never the raw table, and carries no guarantee; --share model lets it be "
        "recommended."
    )


def command(cell: Cell, data: DataSummary, run: RunSummary, evidence: str | None = None) -> str | None:
    """What makes the protected table, or model, from the whole table, read as it was read for this run."""
    if cell.baseline or run.kind == "audit":
        return None
    pet = cell.pet_label or cell.pet
    options = _table_options(data, run) | _step_options(cell, run) | ({"evidence": evidence} if evidence else {})
    # Under --share model the table's own risk was not weighed, so no command here may make one.
    table_goes = cell.publishes and run.share != "model"
    if table_goes or cell.portable:
        words = [*_flags({"data": "FILE", **options}), "--pet", *pet.split()]
        words += [] if table_goes else ["--model", *(cell.model_label or cell.model).split()]
        return shell_line(["pettk", "protect", *words, "--out", "protected.csv" if table_goes else "model.onnx"])
    source = options.pop("data", None)
    options = {"target": data.target, **options, "pet": pet}
    options = {name: value for name, value in options.items() if value is not None}
    table = repr(source) if source else "data"
    keywords = ", ".join(f"{key}={value!r}" for key, value in options.items())
    model = cell.model_label or cell.model
    # A scikit-learn classifier's label is the call that builds it, not a spec.
    model = model if model.startswith(f"{cell.model}(") else repr(model)
    return f"pettk.private_model({table}, {keywords}, model={model})"


def _table_options(data: DataSummary, run: RunSummary) -> dict[str, Any]:
    """A table in memory may have brought its roles with it."""
    if "data" in run.data_options:
        return dict(run.data_options)
    roles = {"target": data.target, "quasi_identifiers": data.quasi_identifiers, "sensitive": data.sensitive}
    return {name: value for name, value in (roles | {"group": run.group}).items() if value} | run.data_options


def _step_options(cell: Cell, run: RunSummary) -> dict[str, Any]:
    """Those of the run that bear on this cell."""
    used = {word.partition("=")[0] for label in cell.steps for word in label.split()}
    named = [label for label in run.step_options.get("steps", ()) if label.split()[0] in used]
    options = {name: value for name, value in run.step_options.items() if name in used}
    return options | ({"steps": named} if named else {})


def _flags(options: dict[str, Any]) -> list[str]:
    steps = [word for label in options.get("steps", ()) for word in ("--step", *label.split())]
    return [*flags({name: value for name, value in options.items() if name != "steps"}), *steps]


def shell_line(words: Sequence[str]) -> str:
    """Quoted for this system's shell. cmd.exe does not know single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def above(value: float, limit: float) -> str:
    """With as many digits as it takes for a figure just over the limit not to read as equal to it."""
    digits = next((digits for digits in range(3, 8) if round(value, digits) > limit), 8)
    return f"{value:.{digits}f} (limit {limit:g})"
