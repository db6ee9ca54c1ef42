"""The decision in plain sentences, for the person who must sign it. The page and the terminal share them."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from pettk.api import Cell, Results, listed
from pettk_plugins.reports.reidentification import outsider
from pettk_plugins.reports.remarks import QUERIES_ONLY
from pettk_plugins.reports.terms import meaning
from pettk_plugins.reports.verdicts import baseline_of, group_metrics, headline, ranked, risks, verdict

_MOST_SAID = 3


@dataclass(frozen=True)
class Answer:
    results: Results

    @property
    def index(self) -> int | None:
        """The cell that the answer is about: the recommended one, or else the closest."""
        advice = self.results.recommendation
        return advice.closest if advice.cell is None else advice.cell

    @property
    def cell(self) -> Cell | None:
        return None if self.index is None else self.results.cells[self.index]

    @property
    def recommended(self) -> bool:
        return self.results.recommendation.cell is not None

    @property
    def title(self) -> str:
        if self.results.run.kind == "audit":
            return "Within the limits" if self.recommended else "Not shown to be within the limits"
        if not self.cell or not self.recommended:
            return "No choice qualifies"
        return self.cell.pet_label if self.results.run.share == "table" and self.cell.pet_label else self.cell.label

    @property
    def limit(self) -> float | None:
        limits = self.results.recommendation.limits
        return limits.max_risk if limits else None

    def alarms(self) -> Iterator[str]:
        """What must be read before any figure."""
        results, run = self.results, self.results.run
        yield from results.outdated()
        if violated := [cell.label for cell in results.cells if cell.dp_check and cell.dp_check.violated]:
            yield (
                f"A DP CLAIM IS DISPROVED. The attacks learnt more than the stated ε allows from {listed(violated)}. "
                "That points to a bug in the PET, or to a leak through one of its caveats. Do not use it."
            )
        if any(cell.tested_on == "released" for cell in results.cells):
            yield (
                "TESTED ON RELEASED DATA. The choices marked * were tested on protected rows, which can flatter "
                "them, so none of those is recommended. The others were tested on real rows."
            )
        if broken := [cell.label for cell in results.cells if cell.status == "failed" or cell.errors]:
            yield f"Not everything ran. An error stopped all or part of {listed(broken)}."
        if run.stopped:
            why = "was interrupted" if run.stopped == "interrupted" else "reached its time limit"
            yield f"The run {why}." + (f" Not finished: {listed(run.unfinished)}." if run.unfinished else "")

    def handed_over(self, cell: Cell) -> str:
        run, data = self.results.run, self.results.data
        if run.kind == "audit":
            return f"A {run.share} that was given to pettk, made from {run.train_fraction * data.rows:,.0f} real rows."
        model = f"A model ({cell.model_label or cell.model}) that predicts {data.target!r}"
        if cell.baseline:
            return f"{model}, trained on the real rows with no protection. No table."
        how = meaning("pets", cell.pet).partition(" (")[0].rstrip(".")
        made = f"{cell.pet_label or cell.pet}" + f" ({how[:1].lower()}{how[1:]})" * bool(how)
        if not cell.publishes or run.share == "model":
            return f"{model}, trained under {made}. No table."
        return f"A protected table, made by {made}" + (", and any model trained on it." if run.share is None else ".")

    def cost(self, cell: Cell) -> str:
        run, metric = self.results.run, headline(self.results)
        own, baseline = cell.figure(metric), baseline_of(self.results, cell)
        if own is None:
            return f"Its {metric} was not measured" + (f": {cell.skipped[metric]}." if metric in cell.skipped else ".")
        plain = baseline and baseline.figure(metric)
        against = [f"{plain.value:.3f} with no protection"] if plain else []
        against += [f"{run.majority[metric]:z.3f} for {run.guess}"] if metric in run.majority else []
        tested = " on released data" * (cell.tested_on == "released")
        said = f"Its {metric}{tested} is {own.value:.3f} ({own.low:.3f} to {own.high:.3f})"
        said += f", against {' and '.join(against)}." if against else "."
        return said + (f" The goal was to keep {run.min_utility * 100:g}% of the {metric}." if run.min_utility else "")

    def weaknesses(self, cell: Cell) -> list[str]:
        return [] if self.results.run.share == "model" else self.results.weaknesses(cell)

    def attacker(self, cell: Cell) -> str:
        share = self.results.run.share
        if (risk := cell.risk_of(share)) is None:
            return "Unknown, since no attack gave a figure. Unknown is not low."
        what = " and the ".join(risks(self.results, cell))
        limit = "" if self.limit is None else f", against a limit of {self.limit:g}"
        limit = ", to which no limit was applied" if cell.assumption(self.results.run) else limit
        return (
            f"Someone who knows a person's row and has the {what} can tell whether that person was in the data "
            f"{odds(risk.value)} times in 100, and at worst {odds(risk.high, up=True)}; a coin gets 50. "
            f"That is a risk of {risk.value:.3f} (up to {risk.high:.3f}){limit}."
        ) + f" {QUERIES_ONLY}" * bool(share != "table" and cell.model_exposure and cell.model_exposure.queries_only)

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
            said.insert(
                0, f"The clearest loss is for rows with {who}: their {metric} is {left:.2f}, which is {lost:.2f} worse."
            )
        columns = listed(list(map(repr, cell.subgroups)))
        return [*said, f"Groups by {columns} were compared, and chance could explain their differences in loss."]

    def promised(self, cell: Cell) -> str:
        guarantee, check = cell.guarantee, cell.dp_check
        unit = guarantee.unit
        if check and check.violated:
            return f"It claims {guarantee.summary}, and the attacks disprove that."
        if guarantee.kind == "k-anonymity":
            many = "people" if unit == "person" else "rows"
            return f"{guarantee.summary}: at least {guarantee.k} {many} share each combination of quasi-identifiers."
        if guarantee.kind == "none":
            return "Nothing is proven. The risk above is a measurement."
        said = f"Differential privacy ({guarantee.summary.removeprefix('DP ')}) limits what one {unit} can change."
        if guarantee.partial:
            return f"{said} Here it does not cover a whole row."
        if check is None:
            return said
        if check.advantage_ceiling > 0.95:
            return f"{said} At this ε that rules out little, so the risk above is measured and not proven."
        return f"{said} No attack can be right more than {odds(check.advantage_ceiling, up=True)} times in 100."

    def not_promised(self, cell: Cell) -> list[str]:
        said = cell.guarantee.explained()
        if cell.guarantee.kind != "dp":
            said.append("A better attack than those tried could find more.")
        if self.results.run.kind != "audit":
            said.append("The choice, and this report, were made from the real rows and lie outside any ε.")
            said[-1] += " Risk was measured on a part of the rows, and can differ on the whole table."
        return [*said, "Nothing here covers other releases of the same people, or is a legal finding of anonymity."]

    def runner_up(self) -> str | None:
        """The next best, and the most useful choice if that was ruled out."""
        results, metric = self.results, headline(self.results)
        others = [i for i in ranked(results) if i != self.index and results.cells[i].figure(metric)]
        others = [i for i in others if not results.cells[i].baseline]
        # A search attacks only the settings that are in the running.
        others = [i for i in others if results.cells[i].risk] or others
        if not others or not self.recommended:
            return None

        def worth(index: int) -> float:
            figure = results.cells[index].figure(metric)
            return results.run.oriented(metric, figure).value if figure else -math.inf

        sentences = []
        for index in dict.fromkeys([others[0], max(others, key=worth)]):
            found = verdict(results, index)
            word = {1: "ties", 2: "qualifies too"}.get(found.rank, "is ruled out")
            sentences.append(f"{results.cells[index].label} {word}: {found.why}.")
        return " ".join(sentences)

    def not_run(self) -> str | None:
        """The commonest reason for which choices stopped, since it may say what to give them."""
        stopped = [cell for cell in self.results.cells if cell.status == "incompatible" and cell.reason]
        if not stopped:
            return None
        reason = Counter(cell.reason for cell in stopped).most_common(1)[0][0]
        return f"{listed([cell.pet_label or cell.pet for cell in stopped if cell.reason == reason], most=2)}: {reason}."

    def next_step(self) -> tuple[list[str], str | None]:
        """What to do, and a command or a Python program for it."""
        advice = self.results.recommendation
        if not advice.command:
            fallback = ["Try more protective settings with `pettk search`, or hand over fewer columns."]
            return list(advice.next_steps) or fallback * (not self.recommended), advice.next_command
        if advice.command.startswith("pettk "):
            what = "model" if advice.command.endswith(".onnx") else "protected table"
            return [f"Make the {what} from all the rows with this command:"], advice.command
        given = ", where `data` is your DataFrame" * ("(data," in advice.command)
        program = f'import pettk\n\nmodel = {advice.command}\nmodel.save("model.pickle")'
        return [f"Train the model on all the rows and save it with this Python{given}:"], program


def odds(risk: float, *, up: bool = False) -> int:
    """Right guesses in 100 at even odds."""
    right = 50 * (1 + risk)
    return math.ceil(right - 1e-9) if up else round(right)
