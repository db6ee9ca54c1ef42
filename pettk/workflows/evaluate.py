"""`pettk.evaluate`: data and components in, results out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pettk.base.options import taking
from pettk.components.attempts import Outcome
from pettk.data.options import TableOptions
from pettk.protocol.settings import Settings
from pettk.report.results import Results
from pettk.results.preview import Preview, PreviewCell
from pettk.results.recommendation import with_baselines
from pettk.results.records import Cell, RunSummary
from pettk.run.measuring import unmeasured
from pettk.run.progress import announce
from pettk.run.screening import Comparison
from pettk.run.session import Plan, Session


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `results` holds the cells that were finished, and a recommendation among them."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


@taking(Settings, beside=TableOptions)
def evaluate(
    data: Any = None, *, settings: Settings, target: str | None = None, progress: bool = False, **table_options: Any
) -> Results:
    """Run every PET with every model on the same splits, attack each result, and recommend one.

    `data` is a DataFrame, a file, or a data set's spec; None is the bundled table. `pets`, `models`, `attacks` and
    `metrics` are lists of specs, such as "input:laplace epsilon=1,10", or of components; `models` also takes
    scikit-learn estimators. None stands for the defaults, and `attacks=[]` runs no attack. `jobs=1` runs in this
    process. The other arguments, and the table options, are the flags of `pettk evaluate`.

    Bad input raises `InputError` before any training. A cell that fails has a status and a reason, and raises nothing.
    """
    session = Session(data, TableOptions(target=target, **table_options), settings)
    comparison = Comparison(session)
    if progress and not settings.time_limit:
        announce(comparison.forecast())
    found, planned = comparison.cells(progress=progress), comparison.plan.cells
    left = tuple(unmeasured(one, Outcome()).label for one, cell in zip(planned, found, strict=True) if cell is None)
    return concluded(session, replace(comparison.run, stopped=session.stopped, unfinished=left), [*filter(None, found)])


def concluded(
    session: Session, run: RunSummary, cells: Sequence[Cell], barred: Mapping[int, tuple[str, str]] | None = None
) -> Results:
    """The results with their recommendation. After Ctrl-C they are raised."""
    run = with_baselines(run, cells)
    chosen = session.recommend(cells, run, barred)
    results = Results(data=session.data, run=run, cells=tuple(cells), recommendation=chosen)
    if session.stopped == "interrupted":
        raise Interrupted(results)
    return results


@taking(Settings, beside=TableOptions)
def preview(data: Any = None, *, settings: Settings, progress: bool = False, **arguments: Any) -> Preview:
    """The plan for `evaluate` with the same arguments, what of it is cached, and a forecast. It trains nothing."""
    comparison = Comparison(Session(data, TableOptions(**arguments), settings))
    stage = comparison.next_stage() or (comparison.plan, [])
    return replace(previewed(comparison.session, *stage), forecast=comparison.forecast())


def previewed(session: Session, plan: Plan, wanted: Sequence[int]) -> Preview:
    cells, work = [], session.schedule(plan, wanted)
    for position, cell in enumerate(plan.cells):
        tasks = len(work.pending(plan.graph.results[position])) if cell.adapted.ok and position in wanted else 0
        status = cell.adapted.status
        cells.append(
            PreviewCell(
                pet_label=cell.pet.label,
                model_label=cell.model.label,
                reason=cell.adapted.reason,
                tasks=tasks,
                status=status if status != "ok" else "to run" if tasks else "cached",
            )
        )
    return Preview(
        data=session.data,
        run=session.summary(plan),
        cells=tuple(cells),
        tasks=len(work),
        attacks=tuple(attack.label for attack in plan.choices.attacks),
        metrics=tuple(metric.label for metric in plan.choices.metrics),
        forecast=session.forecast(plan, work.tasks),
    )
