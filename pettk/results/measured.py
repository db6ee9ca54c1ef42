"""What stored results measured of the recipe that is about to be handed over."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pettk.base import InputError, suggest
from pettk.protocol.anonymity import BrokenGuarantee
from pettk.protocol.recipe import Recipe
from pettk.results.objections import admitting, limits_for, objections, unsafe
from pettk.results.records import Record
from pettk.risk.records import Risk


@dataclass(frozen=True, kw_only=True)
class Measured:
    """What is known of a recipe's risk."""

    max_risk: float | None
    """The limit that the user gave, here or to the run."""
    risk: Risk | None = None
    warnings: tuple[str, ...] = ()


def find_measured(
    results: Record, source: str, recipe: Recipe, code: Mapping[str, str], *, model: bool, max_risk: float | None
) -> Measured:
    """The risk of this recipe's model, or of its table. Raise `InputError` if it was not measured, or was ruled out.

    `code` has the hashes of the source that will run.
    """
    what, run, advice = "model" if model else "table", results.run, results.recommendation
    if any(run.code.get(module, hashed) != hashed for module, hashed in code.items()) or not run.code:
        raise InputError(
            f"{source} was made by another version of pettk or of a plugin, so it may have measured something "
            "else; evaluate again"
        )
    alike = [cell for cell in results.cells if cell.recipes.get(what) == recipe.key(model=model)]
    if not alike:
        raise InputError(f"{source} did not evaluate {_difference(results, recipe, model)}")
    if any(cell.dp_check and cell.dp_check.violated for cell in alike):
        raise BrokenGuarantee(
            f"the attacks in {source} disprove the DP claim of {recipe.pet.label}; choose another PET"
        )
    if model:
        run, alike = replace(run, share="model"), [replace(cell, risk=cell.model_risk) for cell in alike]
    elif run.share == "model":
        raise InputError(f"{source} weighed only the model's risk, and this is a table; evaluate with --share table")

    stored = advice.limits or limits_for(None, None)
    limits = stored if max_risk is None else limits_for(max_risk, stored.require, stored.max_epsilon)
    cell = min(alike, key=lambda one: (one.screened, len(objections(one, results.data, run, limits))))
    if cell.risk is None or cell.screened:
        raise InputError(f"{source} did not measure the risk of {recipe.pet.label} in full; evaluate it with --pet")
    against = "; ".join(words for _, words in objections(cell, results.data, run, limits))
    if against and (max_risk is None or (max_risk < 1 and any(unsafe(cell, run, limits)))):
        raise InputError(
            f"{recipe.pet.label} is ruled out by {source}: {against}; choose another setting, or "
            f"if those responsible accept that, give --max-risk {admitting(cell, run):g}"
        )
    warnings = [f"{recipe.pet.label} is handed over although {against}"] if against else []
    if assumption := cell.assumption(run):
        warnings.append(f"{source} judged {recipe.pet.label} on the assumption that {assumption}, and not by its risk")
    if rows := cell.sample or (run.sampled_from and results.data.rows):
        whole = run.sampled_from or results.data.rows
        warnings.append(f"the risk in {source} was measured on a sample of {rows:,} of the {whole:,} rows")
    return Measured(max_risk=limits.max_risk, risk=cell.risk, warnings=tuple(warnings))


def _difference(results: Record, recipe: Recipe, model: bool) -> str:
    """What the results lack, and the way out."""
    pet, cells = recipe.pet.label, [cell for cell in results.cells if not cell.baseline]
    if results.run.reading != recipe.reading:
        return (
            "this table: its rows, its columns or the table options differ; give the options that `pettk evaluate` "
            "had, or evaluate again"
        )
    if not (same := [cell for cell in cells if cell.pet_label == pet]):
        return f"{pet}; {suggest(pet, dict.fromkeys(cell.pet_label for cell in cells))}"
    if model and all(cell.model_label != recipe.model.label for cell in same):
        return f"{pet} with {recipe.model.label}; {suggest(recipe.model.label, [cell.model_label for cell in same])}"
    steps = [", ".join(labels) or "none" for labels in ([step.label for step in recipe.steps], same[0].steps)]
    return f"{pet} with these steps ({steps[0]}), but with others ({steps[1]}); give its options, or evaluate again"
