"""What must be said of a cell beside its figures, a sentence at a time."""

from collections.abc import Iterator

from pettk.api import CAVEATS, Cell, Estimate

MATCHES_EXPECTED = (
    "So few different rows are possible that matches with real rows are expected; the risk covers what they give away."
)
CHOSEN = (
    "The attacker picks an attack on some rows and is scored on others, so the risk can differ a little from the "
    "highest advantage of a single attack."
)
QUERIES_ONLY = "The model's risk is for queries only: no attack read the parameters in its file, which may tell more."


def caveats(cell: Cell) -> Iterator[str]:
    for caveat in cell.guarantee.caveats:
        yield f"{caveat}: {CAVEATS[caveat]}" if caveat in CAVEATS else caveat
    if cell.guarantee.note:
        yield cell.guarantee.note


def notes(cell: Cell) -> Iterator[str]:
    if cell.status in ("incompatible", "unavailable"):
        yield f"{cell.pet_label} with {cell.model_label} is {cell.status}: {cell.reason}"
    reasons: dict[str, list[str]] = {}
    for name, reason in cell.skipped.items():
        if name not in cell.errors and (cell.publishes or not reason.startswith("no table is")):
            reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        yield f"No figure for {', '.join(names)}: {reason}"
    if cell.table_exposure and cell.table_exposure.matches_expected and not cell.table_exposure.copies_rows:
        yield MATCHES_EXPECTED
    yield from (trait.words for trait in cell.exposed)
    yield from cell.warnings
    if cell.details:
        yield ", ".join(f"{name} {value:.3g}" for name, value in cell.details.items())
    for side, exposure in cell.exposures(None).items():
        if exposure and not exposure.strong:
            yield f"No strong attack ran on the {side}, so a low risk is no evidence of privacy."
        if exposure and exposure.queries_only:
            yield QUERIES_ONLY
        if exposure and exposure.most_exposed:
            yield f"Rows most exposed by the {side}, counted from 0: {', '.join(map(str, exposure.most_exposed))}"


def alarms(cell: Cell) -> Iterator[str]:
    if cell.status == "failed":
        yield f"{cell.pet_label} with {cell.model_label} FAILED: {cell.reason}"
    for name, reason in cell.errors.items():
        yield f"{name} FAILED: {reason}"
    if cell.dp_check and cell.dp_check.violated:
        yield (
            f"FALSE GUARANTEE: the attacks show ε >= {cell.dp_check.epsilon_lower_bound:.3g}, "
            f"above the {cell.dp_check.epsilon_claimed:.3g} that is claimed for one row replaced."
        )
    if cell.table_exposure and cell.table_exposure.copies_rows:
        yield f"The release COPIES ROWS: it {matches(cell)}."


def matches(cell: Cell) -> str:
    """The count of matched rows beside what chance gives. Older results have only the difference."""
    found = cell.table_exposure
    assert found
    if found.matched_members is not None and found.matched_by_chance is not None:
        count, chance = found.matched_members, found.matched_by_chance
        return f"matches {count:,.0f} of the rows that it was made from, where chance explains {chance:,.0f}"
    more = "more" if found.copied_rows is None else f"{found.copied_rows:,.0f} more"
    return f"matches {more} of the rows that it was made from than chance explains"


def coefficient(found: Estimate | None) -> str:
    """With three significant digits, since a slope can be of any size."""
    return f"{found.value:.3g} ({found.low:.3g} to {found.high:.3g})" if found else "cannot be estimated"
