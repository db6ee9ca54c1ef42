"""The rules that rows obey, and the step that keeps them in a synthetic table."""

from pettk.api import Step, hookimpl
from pettk_plugins.rules.step import Rules


@hookimpl
def pettk_steps() -> list[type[Step]]:
    return [Rules]
