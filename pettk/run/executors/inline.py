"""Tasks in this process, and what every executor offers."""

from collections.abc import Mapping, Set
from concurrent.futures import Future

from pettk.components.attempts import Outcome, describe_error
from pettk.run.task import Context, Task, execute


class Workers:
    """Runs tasks in this process. Subclasses run them elsewhere, `slots` at a time."""

    slots = 1

    def __init__(self, context: Context) -> None:
        self.context = context

    def submit(self, task: Task, inputs: Mapping[str, Outcome], wanted: Set[str]) -> Future[dict[str, Outcome]]:
        future: Future[dict[str, Outcome]] = Future()
        future.set_result(execute(self.context, task, inputs, wanted))
        return future

    def explain(self, error: BaseException) -> str:
        """The reason to give a cell whose task did not come back."""
        return describe_error(error)

    def close(self) -> None:
        """Stop at once, whatever is still running."""
