"""Stored results as the evidence for what is about to be handed over."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pettk.base import PET, Component, InputError, Model, Table, suggest
from pettk.base.jsonable import plain_parameter
from pettk.base.seeds import fingerprint
from pettk.protocol.anonymity import BrokenGuarantee
from pettk.results.advice import listed
from pettk.results.records import Cell, Record


def find_evidence(
    results: Record, source: str, table: Table, group: str | None, pet: PET, model: Model | None
) -> tuple[Cell, list[str]]:
    """The cell that evaluated this setting on this table, and warnings. Raise `InputError` if there is none."""
    if (results.data.fingerprint, results.run.group) != (fingerprint(table), group):
        raise InputError(
            f"{source} did not evaluate this table: its rows, its columns or the table options differ; "
            "give the options that `pettk evaluate` had, or evaluate again"
        )
    alike = [i for i, cell in enumerate(results.cells) if _is(pet, cell.pet, cell.pet_params)]
    alike = [i for i in alike if not model or _is(model, results.cells[i].model, results.cells[i].model_params)]
    if not alike:
        wanted = f"{pet.label} with {model.label}" if model else pet.label
        tried = dict.fromkeys(cell.pet_label for cell in results.cells if not cell.baseline)
        raise InputError(f"{source} did not evaluate {wanted}; {suggest(pet.label, tried)}")
    advice = results.recommendation
    index = min(alike, key=lambda i: len(advice.objections(i)))
    cell, warnings = results.cells[index], []
    if cell.dp_check and cell.dp_check.violated:
        raise BrokenGuarantee(f"the attacks in {source} disprove the DP claim of {pet.label}; choose another PET")
    if objections := advice.objections(index):
        warnings.append(f"{pet.label} was ruled out in {source}: {listed(objections, most=None)}")
    if not model and results.run.share == "model":
        warnings.append(f"{source} weighed only the model's risk, and this is a table; evaluate with --share table")
    if not model and results.understates_table_risk:
        warnings.append(f"{source} was made without the strongest attacks on a table, so its risk may be far too low")
    return cell, warnings


def _is(component: Component, name: str, params: Mapping[str, Any]) -> bool:
    """Parameters that were added since the results were stored must be at their defaults."""
    defaults = {declared.name: plain_parameter(declared.default) for declared in fields(component)}
    own = {key: plain_parameter(value) for key, value in component.params.items()}
    return component.name == name and all(value == params.get(key, defaults.get(key)) for key, value in own.items())
