"""The rules that rows obey: their language, how they are found, the step that keeps them and their metrics."""

from collections.abc import Callable, Sequence

from pettk.api import Column, Metric, Rule, Step, Table, hookimpl
from pettk_plugins.rules.metric import BrokenRules, ImplausibleRows
from pettk_plugins.rules.step import Rules


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Rules]


@hookimpl
def pettk_metrics() -> list[type[Metric]]:
    return [BrokenRules, ImplausibleRows]


@hookimpl
def pettk_parse_rules(table: Table, texts: Sequence[str], read: Callable[[Column, str], float]) -> Sequence[Rule]:
    from pettk_plugins.rules.language import declared_rules

    return declared_rules(table, texts, read)


@hookimpl
def pettk_find_rules(table: Table) -> Sequence[Rule]:
    from pettk_plugins.rules.finding import rules_of

    return rules_of(table)
