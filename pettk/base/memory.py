"""Python's garbage collector, in the processes that are pettk's own."""

import atexit
import gc


def collect_less_often() -> None:
    """The libraries load a million objects that stay, and by default they are all searched many times over."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
