"""Plain words for PETs, models and metrics, with each one's identifier beside them."""

import inspect
import re

from pettk.api import Cell, Component, Results, installed

SCREENED, SAMPLED, ON_RELEASED = "†", "‡", "*"


def _component(kind: str, label: str) -> type[Component] | None:
    return next((one for one in installed(kind) if one.name == label.partition(" ")[0]), None)


def meaning(kind: str, label: str) -> str:
    """The first paragraph of a component's help, if its plugin is installed here."""
    found = _component(kind, label)
    return " ".join((inspect.getdoc(found) or "").partition("\n\n")[0].split()) if found else ""


def title(kind: str, label: str) -> str | None:
    found = _component(kind, label)
    return found.title if found and isinstance(found.title, str) else None


def named(kind: str, label: str) -> str:
    return f"{words} ({label})" if (words := title(kind, label)) else label


def has_model(cell: Cell) -> bool:
    return "model" in cell.exposures(None)


def label(results: Results, cell: Cell) -> str:
    """Where only a table is handed over, the model is no part of the choice."""
    return cell.pet_label if results.run.share == "table" and cell.pet_label and not cell.baseline else cell.label


def choice_title(cell: Cell) -> str | None:
    if not cell.baseline:
        return title("pets", cell.pet)
    return f"{model} with no protection" if has_model(cell) and (model := title("models", cell.model)) else None


def choice(results: Results, cell: Cell) -> str:
    words = choice_title(cell)
    return f"{words} ({label(results, cell)})" if words else label(results, cell)


def marks(cell: Cell) -> str:
    """What follows a choice's name or number where its figures are not like the others'."""
    return ON_RELEASED * (cell.tested_on == "released") + SCREENED * cell.screened + SAMPLED * bool(cell.sample)


def spelled_out(results: Results, text: str) -> str:
    """With plain words for each metric that the text names, as in "its auc". The first mention keeps the identifier."""
    metrics = {*results.run.ranking, *(name for cell in results.cells for name in (*cell.utility, *cell.linkage))}
    pattern, said = "|".join(map(re.escape, sorted(filter(None, metrics), key=len, reverse=True))), set()

    def spelled(match: re.Match[str]) -> str:
        words = (match[2] in said and title("metrics", match[2])) or named("metrics", match[2])
        said.add(match[2])
        return f"{match[1]} {words}"

    return re.sub(rf"\b([Ii]ts|their|of the|best) ({pattern})(?![\w-])", spelled, text) if pattern else text


def sentence(text: str) -> str:
    """An identifier at the start keeps its case."""
    first = text.partition(" ")[0]
    return f"{text[:1].upper() if first.isalpha() else text[:1]}{text[1:].rstrip('.')}."
