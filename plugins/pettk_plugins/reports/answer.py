"""The decision in plain sentences, for the person who must sign it. The page and the terminal share them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from pettk.api import Cell, Results, best_baseline, listed
from pettk_plugins.reports import names, rivals
from pettk_plugins.reports.names import named, sentence
from pettk_plugins.reports.reidentification import outsider
from pettk_plugins.reports.remarks import QUERIES_ONLY, matches
from pettk_plugins.reports.verdicts import (
    at_least,
    goal,
    group_metrics,
    headline,
    ranking,
    risks,
    rules,
    score,
    verdict,
)

_MOST_SAID = 3


@dataclass(frozen=True)
class Step:
    words: str
    command: str | None = None
    """A shell line or a Python program."""


@dataclass(frozen=True)
class Answer:
    results: Results

    def plain(self, *sentences: str) -> str:
        """As one text, with plain words for the metrics in it."""
        return names.spelled_out(self.results, " ".join(filter(None, sentences)))

    @property
    def audit(self) -> bool:
        return self.results.run.kind == "audit"

    @property
    def index(self) -> int | None:
        """The cell that the answer is about: the audited or the recommended one, or else the closest."""
        advice = self.results.recommendation
        if self.audit:
            return len(self.results.cells) - 1
        return advice.closest if advice.cell is None else advice.cell

    @property
    def cell(self) -> Cell | None:
        return None if self.index is None else self.results.cells[self.index]

    @property
    def recommended(self) -> bool:
        return self.results.recommendation.cell is not None

    @property
    def title(self) -> str:
        if self.audit:
            return verdict(self.results, len(self.results.cells) - 1).word
        return names.label(self.results, self.cell) if self.cell and self.recommended else "No choice qualifies"

    @property
    def plain_title(self) -> str | None:
        words = self.cell and self.recommended and not self.audit and names.choice_title(self.cell)
        return sentence(words).removesuffix(".") if words else None

    @property
    def ranked_by(self) -> str:
        if share := self.results.run.min_utility:
            return f"safety, among those that keep {share * 100:g}% of the {named('metrics', headline(self.results))}"
        metrics = [named("metrics", name) for name in ranking(self.results)]
        return metrics[0] if len(metrics) == 1 else f"an overall score: the mean of the {' and the '.join(metrics)}"

    @property
    def limit(self) -> float | None:
        limits = self.results.recommendation.limits
        return limits.max_risk if limits else None

    def alarms(self) -> Iterator[str]:
        """What must be read before any figure."""
        results, run = self.results, self.results.run
        yield from results.outdated()
        if violated := [cell for cell in results.cells if cell.dp_check and cell.dp_check.violated]:
            yield (
                f"A DP CLAIM IS DISPROVED. The attacks learnt more than the stated ε allows from "
                f"{self._listed(violated)}. That points to a bug in the PET, or to a leak through one of its caveats. "
                "Do not use it."
            )
        if any(cell.tested_on == "released" for cell in results.cells):
            yield (
                "TESTED ON RELEASED DATA. The choices marked * were tested on protected rows, which can flatter "
                "them, so none of those is recommended. The others were tested on real rows."
            )
        if broken := [cell for cell in results.cells if cell.status == "failed" or cell.errors]:
            yield f"Not everything ran. An error stopped all or part of {self._listed(broken)}."
        if run.stopped:
            why = "was interrupted" if run.stopped == "interrupted" else "reached its time limit"
            left = listed([named("pets", label) for label in run.unfinished], most=2)
            yield f"The run {why}." + f" Not finished: {left}." * bool(left)

    def _listed(self, cells: list[Cell]) -> str:
        return listed([names.choice(self.results, cell) for cell in cells], most=3)

    def why(self) -> list[str]:
        """Where nothing is recommended: a sentence for each rule that the closest or the audited cell breaks."""
        if self.recommended:
            return []
        if self.index is None or self.cell is None:
            return [self.results.recommendation.reason]
        found = zip_longest(verdict(self.results, self.index).reasons, rules(self.results, self.index))
        table = self.cell.table_exposure
        copies = self.audit and table and table.copies_rows
        counted = [f"It copies real rows: it {matches(self.cell)}."] if copies else []
        said = counted + [sentence(reason) for reason, rule in found if not (counted and rule == "copies")]
        closest = f"The closest is {names.choice(self.results, self.cell)}."
        return said if self.audit else [closest, *said]

    def audited(self) -> str:
        run, data = self.results.run, self.results.data
        members = round(run.train_fraction * data.rows)
        rows = f"{members:,} real rows" + (f" of {data.name}" if data.name else "")
        what = f"The table {run.audited}" if run.audited else "A table"
        if run.share == "model":
            what = f"The model whose predictions are in {run.audited}" if run.audited else "A model"
        return f"{what}, made from {rows}. {data.rows - members:,} held-out rows were the control."

    def handed_over(self, cell: Cell) -> str:
        run, data = self.results.run, self.results.data
        pet, model = named("pets", cell.pet_label or cell.pet), named("models", cell.model_label or cell.model)
        if not names.title("pets", cell.pet) and (how := names.meaning("pets", cell.pet).partition(" (")[0]):
            pet += f" ({how[:1].lower()}{how[1:].rstrip('.')})"
        predicts = f"A model that predicts {data.target!r}, and no table."
        if cell.baseline:
            return f"{predicts} It is {model}, trained on the real rows with no protection."
        if not cell.publishes:
            return f"{predicts} The method is {pet}."
        if run.share == "model":
            return f"{predicts} It is {model}, trained on rows that were protected by {pet}."
        return f"A protected table{', and any model trained on it' * (run.share is None)}. The method is {pet}."

    def cost(self, cell: Cell) -> str:
        results, run, metric = self.results, self.results.run, headline(self.results)
        if (own := cell.figure(metric)) is None:
            return f"Its {metric} was not measured" + (f": {cell.skipped[metric]}." if metric in cell.skipped else ".")
        against, lucky, best = [], False, best_baseline(results.cells, run, metric)
        if best and best is not cell and (plain := best.figure(metric)):
            model = f"the best unprotected model, {named('models', best.model_label or best.model)}"
            who = model if names.has_model(best) and metric not in run.weak else "the real rows"
            against.append(f"{plain.value:.3f} for {who}" + " on all the rows" * (best.sample != cell.sample))
            ahead = run.oriented(metric, own)
            lucky = ahead.low <= run.oriented(metric, plain).value < ahead.value
        against += [f"{run.majority[metric]:z.3f} for {run.guess}"] if metric in run.majority else []
        tested = " on released data" * (cell.tested_on == "released")
        said = f"Its {metric}{tested} is {own.value:.3f} ({own.low:.3f} to {own.high:.3f})"
        said += f", against {', and '.join(against)}." if against else "."
        said += " Its small lead is within chance." * lucky
        if len(ranking(results)) > 1 and not self.audit and (overall := score(results, cell)) is not None:
            said += f" Its overall score is {overall:.3f}."
        if run.min_utility and (needed := goal(results, cell)) is not None:
            said += f" The goal was {needed:.3f}, which keeps {run.min_utility * 100:g}% of what the same model gets"
            said += " with no protection."
        return said

    def weaknesses(self, cell: Cell) -> list[str]:
        return [] if self.results.run.share == "model" else self.results.weaknesses(cell)

    def attacker(self, cell: Cell) -> str:
        share = self.results.run.share
        if (risk := cell.risk_of(share)) is None:
            return "Unknown, since no attack gave a figure. Unknown is not low."
        if cell.screened:
            return f"It was attacked in two rounds only, so its risk is {at_least(risk)}, and may be far higher."
        what = " and the ".join(risks(self.results, cell))
        limit = "" if self.limit is None else f", against a limit of {self.limit:g}"
        limit = ", to which no limit was applied" if cell.assumption(self.results.run) else limit
        return (
            f"Someone who knows a person's row and has the {what} can tell whether that person was in the data "
            f"{odds(risk.value)} times in 100, and at worst {odds(risk.high, up=True)}; a coin gets 50. "
            f"That is a risk of {risk.value:.3f} (up to {risk.high:.3f}){limit}."
        )

    def other_rules(self, cell: Cell) -> str:
        """The figures beside the risk that have a limit, at the upper ends of their intervals."""
        run, limits = self.results.run, self.results.recommendation.limits
        if not self.recommended or not limits or cell.assumption(run):
            return ""
        sides, said = [found for found in cell.exposures(run.share).values() if found], []
        if picked := [found.tpr_at_1pct_fpr.high for found in sides if found.tpr_at_1pct_fpr]:
            most = f"{limits.max_tpr_at_1pct_fpr * 100:g}%"
            said.append(f"At most {max(picked):.1%} of the people can be picked out with confidence (limit {most}).")
        if guessed := [found.inference.high for found in sides if found.inference]:
            most = f"{limits.max_inference:g}"
            said.append(f"The risk that it reveals a hidden value is at most {max(guessed):.3f} (limit {most}).")
        if any(found.copies_rows is False for found in sides):
            said.append("The table shows no sign of copied rows.")
        return " ".join(said)

    def unmeasured(self, cell: Cell) -> list[str]:
        """The rules for which there is no figure. Some of them then do not stop a recommendation."""
        share = self.results.run.share
        sides = {side: found for side, found in cell.exposures(share).items() if side == "table" or share != "table"}
        said, main = [], "table" if "table" in sides else "model"
        if cell.risk_of(share) is None:
            return []
        for side, found in sides.items():
            if not (found and found.tpr_at_1pct_fpr):
                said.append(f"Whether a few people can be picked out from the {side} with confidence.")
        if not ((found := sides.get(main)) and found.inference):
            said.append(f"Whether the {main} reveals a person's hidden value, such as a diagnosis.")
        if main == "table" and not (found and found.copies_rows is not None):
            said.append("Whether the table copies real rows.")
        return said + [QUERIES_ONLY] * bool((model := sides.get("model")) and model.queries_only)

    def outsider(self, cell: Cell) -> str:
        return "" if self.results.run.share == "model" else " ".join(outsider(cell, self.results.data))

    def assumed(self, cell: Cell) -> str:
        if not (assumption := cell.assumption(self.results.run)):
            return ""
        return (
            f"That {assumption}. The limit of {self.limit:g} was applied only to how often such a person finds the "
            "row, and to what the row adds to their guess. Against anyone who knows more, the risk above holds."
        )

    def hardest_hit(self, cell: Cell) -> list[str]:
        said = [*cell.warnings[:_MOST_SAID], *(trait.words for trait in cell.exposed[:1])]
        if len(cell.warnings) > _MOST_SAID:
            said.append(f"There are {len(cell.warnings) - _MOST_SAID} more such warnings.")
        if not cell.subgroups:
            return [*said, "No subgroup was looked at; --by COLUMN does that."]
        if cell.warnings:
            return said
        losses = [
            (loss.low, f"{column} {name!r}", metric, group)
            for column, groups in cell.subgroups.items()
            for name, group in groups.items()
            for metric in group_metrics(self.results, group)
            if (loss := group.loss.get(metric)) and loss.low > 0
        ]
        if losses:
            _, who, metric, group = max(losses, key=lambda loss: loss[0])
            lost, left = group.loss[metric].value, group.utility[metric].value
            worse = f"their {metric} is {left:.2f}, which is {lost:.2f} worse than with no protection"
            said.insert(0, f"The clearest loss is for rows with {who}: {worse}.")
        columns = listed(list(map(repr, cell.subgroups)))
        if not any(group.loss for groups in cell.subgroups.values() for group in groups.values()):
            return [*said, f"Groups by {columns} were compared by risk only, and none drew a warning."]
        return [*said, f"Groups by {columns} were compared, and chance could explain their differences in loss."]

    def promised(self, cell: Cell) -> str:
        guarantee, check = cell.guarantee.comparable, cell.dp_check
        unit = guarantee.unit
        if check and check.violated:
            return f"It claims {guarantee.summary}, and the attacks disprove that."
        if guarantee.kind == "k-anonymity":
            many = "people" if unit == "person" else "rows"
            alike = "share each combination of the columns that an outsider may know"
            return f"k-anonymity ({guarantee.summary}): at least {guarantee.k} {many} {alike}."
        if guarantee.kind == "none":
            return "Nothing is proven. The risk is a measurement."
        said = f"Differential privacy ({guarantee.summary.removeprefix('DP ')}) limits what one {unit} can change."
        said = " ".join(filter(None, [said, rivals.epsilon_scale(cell)]))
        if guarantee.partial:
            return f"{said} Here it does not cover a whole row."
        if check is None:
            return said
        if check.advantage_ceiling > 0.95:
            return f"{said} At this ε that rules out little, so the risk is measured and not proven."
        return f"{said} No attack can be right more than {odds(check.advantage_ceiling, up=True)} times in 100."

    def not_promised(self, cell: Cell) -> list[str]:
        said = cell.guarantee.explained()
        if cell.guarantee.kind != "dp":
            said.append("A better attack than those tried could find more.")
        if not self.audit:
            said.append("The choice, and this report, were made from the real rows and lie outside any ε.")
            said[-1] += " Risk was measured on a part of the rows, and can differ on the whole table."
        return [*said, "Nothing here covers other releases of the same people, or is a legal finding of anonymity."]

    def others(self, most: int) -> list[str]:
        """Why the nearest rivals lost, with the scale of ε if that first comes up here."""
        results, said = self.results, list(rivals.why_not(self.results, most))
        compared = [results.cells[i] for i in rivals.rivals(results, most) if "ε" in verdict(results, i).why]
        if self.cell and not rivals.epsilon_scale(self.cell):
            said += [*filter(None, map(rivals.epsilon_scale, compared))][:1]
        return said

    def next_steps(self) -> list[Step]:
        """The one that has a command comes first."""
        advice = self.results.recommendation
        if not advice.command:
            fallback = ["Try more protective settings with `pettk search`, or hand over fewer columns."]
            # Older results have the step for their command further down, and say so in it.
            steps = sorted(advice.next_steps, key=lambda step: not step.endswith("the command below."))
            steps = steps or fallback * (not self.recommended)
            return [Step(words, None if at else advice.next_command) for at, words in enumerate(steps)]
        if advice.command.startswith("pettk "):
            what = "model" if advice.command.endswith(".onnx") else "protected table"
            return [Step(f"Make the {what} from all the rows with this command:", advice.command)]
        given = ", where `data` is your DataFrame" * ("(data," in advice.command)
        program = f'import pettk\n\nmodel = {advice.command}\nmodel.save("model.pickle")'
        return [Step(f"Train the model on all the rows and save it with this Python{given}:", program)]


def odds(risk: float, *, up: bool = False) -> int:
    """Right guesses in 100 at even odds."""
    right = 50 * (1 + risk)
    return math.ceil(right - 1e-9) if up else round(right)
