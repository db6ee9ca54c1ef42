"""What every component shares: a name, and parameters declared once as dataclass fields."""

from contextvars import ContextVar
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar

from pettk.base.dial import Dial
from pettk.base.parameters import convert_fields, format_value
from pettk.base.table import Table, TaskName

DEVICE: ContextVar[str] = ContextVar("device", default="cpu")


def current_device() -> str:
    """The torch device that the user asked for, such as "cpu" or "cuda"."""
    return DEVICE.get()


@dataclass(frozen=True, kw_only=True)
class Component:
    """A frozen, keyword-only dataclass whose fields are its parameters. What it learns, it returns.

    A field is a bool, int, float, str, Literal or tuple of one of these, or None. The docstring is the help text.
    A subclass with checks of its own calls `super().__post_init__()` first, and raises `InputError`.
    """

    name: ClassVar[str]
    kind: ClassVar[str]
    title: ClassVar[str | None] = None
    """What the report's first page calls a PET, model or metric, in a few plain words, beside its name."""
    requires: ClassVar[tuple[str, ...]] = ()
    """Heavy modules that it imports when it runs. They are held to one thread; if one is absent, it is unavailable."""
    parts: ClassVar[tuple[type["Component"], ...]] = ()
    """Components of other plugins that it is built from, so that their versions reach the cache key."""
    tasks: ClassVar[frozenset[TaskName]] = frozenset({"classification"})
    """The tasks that a PET, model, attack or metric serves. Elsewhere it is skipped, with the reason."""
    effort: ClassVar[tuple[float, float]] = (0.02, 0.05)
    """For the forecast: the seconds that one round takes on one core, at least and for each 10,000 training cells."""
    dial: ClassVar[Dial | None] = None
    """The parameter that trades utility for privacy. Charts sweep it, and a label always shows it."""

    def __post_init__(self) -> None:
        convert_fields(self, lambda name, value: f"{self.name}: {name}={format_value(value)}")

    def suits(self, table: Table) -> bool:
        """For a default step, metric or attack: whether this table gives it work. If not, it is silently left out."""
        return True

    @classmethod
    def privacy_dial(cls) -> Dial | None:
        """Its `dial`, unless a parameter has taken that name."""
        return cls.dial if isinstance(cls.dial, Dial) else None

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value."""
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @property
    def spec(self) -> str:
        """The name with every parameter, as the command line takes it. Seeds and cache keys come from this."""
        return " ".join([self.name, *(f"{key}={format_value(value)}" for key, value in self.params.items())])

    @property
    def label(self) -> str:
        """The name, with the dial and whichever other parameters differ from their defaults."""
        dial = self.privacy_dial()
        defaults = {f.name: f.default for f in fields(self) if not dial or f.name != dial.parameter}
        shown = {key: value for key, value in self.params.items() if value != defaults.get(key, MISSING)}
        return " ".join([self.name, *(f"{key}={format_value(value)}" for key, value in shown.items())])
