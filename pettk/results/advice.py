"""A recommendation in words: the reason, the notes under it, and the command to run next."""

import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pettk.base import Estimate, listed
from pettk.base.options import flags
from pettk.data.summary import DataSummary
from pettk.results.objections import admitting, too_few_rows, unsafe
from pettk.results.records import Cell, Limits, RunSummary, best_baseline

_WORSE = 0.25
"""A weak table is further from a metric's best value than the real rows are, by this share of their distance."""


def reason(
    cell: Cell, cells: Sequence[Cell], run: RunSummary, limits: Limits, beside: Sequence[str], *, tied: bool
) -> str:
    """Three sentences: why this cell, what it guarantees, and what the measurement does not cover."""
    assert cell.risk
    metric = run.headline or ""
    figure = cell.figure(metric)
    assert figure
    best = best_baseline(cells, run, metric)
    plain = best.figure(metric) if best and best is not cell else None
    against = [f"{plain.value:.3f} for {best.label}"] if best and plain else []
    against += [f"{run.majority[metric]:.3f} for {run.guess}"] if metric in run.majority else []
    aim = "fairest and safest of the most useful choices" if tied else "most useful choice"
    aim += f" within the risk limit of {limits.max_risk:g}"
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
        second = f"Its guarantee is {kind}{guarantee.in_full}" + (f" (caveats: {caveats})" if caveats else "")
    if run.kind == "audit":
        return f"It is within the risk limit of {limits.max_risk:g}: {first.partition(': ')[2]} {second}."
    if run.share == "model" or not cell.publishes:
        second += "; share only the model, not the table that it learnt from"
    return f"{first} {second}. {_scope(cell, run)}"


def refusal(
    cells: Sequence[Cell], closest: int | None, ruled_out: Sequence[Sequence[str]], run: RunSummary, limits: Limits
) -> str:
    """Why nothing is recommended, and what came closest."""
    if closest is not None and run.kind == "audit":
        return f"It does not meet the limits: {'; '.join(ruled_out[closest])}."
    if closest is not None:
        return (
            f"No choice qualifies at the risk limit of {limits.max_risk:g}. The closest is {cells[closest].label}, but "
            f"{'; '.join(ruled_out[closest])}. {_scope(cells[closest], run)}"
        )
    if run.min_utility and not run.stopped:
        return f"No setting was shown to keep {run.min_utility * 100:g}% of the {run.headline}."
    offered = [cell for cell in cells if cell.status == "ok" and (not cell.baseline or run.share == "model")]
    if any(cell.risk for cell in offered):
        return "Nothing can be recommended: each choice that was attacked keeps next to nothing of what the rows tell."
    if offered:
        return "Nothing can be recommended: no attack gave a figure, so the risk is unknown, not low."
    return "No PET was measured, so none can be recommended."


def _scope(cell: Cell, run: RunSummary) -> str:
    part = "half the rows" if run.train_fraction == 0.5 else f"{run.train_fraction:.0%} of the rows"
    part += f" of a sample of {cell.sample:,}" if cell.sample else " of a sample" * bool(run.sampled_from)
    return (
        f"Risk was measured on {part}, so it can differ on the whole table; this choice and the report were made "
        "from the real rows and are outside any ε."
    )


def notes_on_choice(cell: Cell, run: RunSummary, limits: Limits) -> Iterator[str]:
    assert cell.risk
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
    """What its table's recipient should not rely on: where it is past a metric's `weak`, and well behind real rows."""
    for metric, level in sorted(run.weak.items(), key=lambda item: item[0] not in run.decisive):
        if not cell.publishes or not (found := cell.utility.get(metric)):
            continue
        real = next((other.utility[metric] for other in cells if other.baseline and metric in other.utility), None)
        bound = run.oriented(metric, Estimate(level, level, level)).value
        if real and (plain := run.oriented(metric, real)):
            best = 0 if run.better.get(metric) == "lower" else 1
            bound = min(bound, plain.low, plain.value - _WORSE * (best - plain.value))
        weak = run.oriented(metric, found).high < bound or (metric in run.decisive and metric in cell.remarks)
        said = f"Its {metric} is {found.value:z.3f}" + (f", where the real rows have {real.value:z.3f}" if real else "")
        said = run.findings[metric].format(found.value, real.value) if real and metric in run.findings else said
        if weak or metric in run.checked:
            where = listed(cell.remarks[metric], 6 if metric in run.decisive else 3) if metric in cell.remarks else ""
            yield f"{said}: {where}." if weak and where else f"{said}."


def notes_on_run(run: RunSummary) -> Iterator[str]:
    if run.stopped:
        why = "was interrupted" if run.stopped == "interrupted" else "reached its time limit"
        yield f"The run {why}." + (f" Not finished: {listed(run.unfinished, most=None)}." if run.unfinished else "")
    if run.kind == "search":
        yield "The search chose among settings by looking at the real rows, so that choice lies outside any ε."


def next_steps(
    cells: Sequence[Cell], closest: Cell | None, rules: set[str], data: DataSummary, run: RunSummary, limits: Limits
) -> tuple[tuple[str, ...], str | None]:
    """What to try where nothing qualifies, given the rules that were broken; and any command for the first step."""
    steps, command = [], None
    attacked = [cell for cell in cells if cell.risk and not cell.baseline]
    if run.kind == "audit":
        return ("Do not hand it over as it is. `pettk evaluate` compares ways to protect the same table.",), None
    if run.stopped:
        steps.append("Run the same command again, with more time. What has finished is cached.")
    if run.test_on == "released":
        steps.append("Run again without --test-on released, so that utility is measured on real rows.")
    elif run.min_utility:
        # Such a search attacks only the settings that reach its goal, so its risks say nothing of the others.
        steps.append(f"Ask for less than --min-utility {run.min_utility:g}, or search without it.")
    elif not attacked:
        steps.append("Run again with a PET and the default attacks, so that there is a risk to go by.")
    elif closest and [rule for rule, _ in unsafe(closest, run, limits)] == ["sample"]:
        steps.append(f"Evaluate it on all the rows, with --pet {closest.pet_label} and without --sample.")
    elif too_few_rows([cell for cell in attacked if not cell.screened], run, limits):
        steps.append(
            "The intervals are too wide to show that any setting is within these limits, even one that leaks "
            "little. More people or more --repeats narrow them; or rely on a DP guarantee alone."
        )
    elif run.kind == "evaluate" and not run.stopped:
        steps.append("Search each PET's settings for one that is within the limit, with this command:")
        asked = {"share": run.share if data.target else None, "max_risk": limits.max_risk, "require": limits.require}
        asked["max_epsilon"] = limits.max_epsilon
        options = {"data": "FILE", **_table_options(data, run), **run.step_options}
        options |= {name: value for name, value in asked.items() if value is not None}
        command = shell_line(["pettk", "search", *_flags(options), "--out", "search"])
    if "unfit" in rules:
        steps.append(
            "A DP table keeps only the rules that a --schema declares. `pettk inspect --write-schema` lists the lines; "
            "declare those that you knew without the rows, switch off the others with `off:`, and run again."
        )
    if attacked:
        steps.append("Hand over less: --drop the columns that the recipient does not need, and evaluate again.")
    if closest and limits.max_risk < (needed := admitting(closest, run)) < 1 and any(unsafe(closest, run, limits)):
        steps.append(f"If those responsible accept a higher limit, --max-risk {needed:g} covers the closest choice.")
    return tuple(steps), command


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
