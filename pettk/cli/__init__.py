"""The command line. Each command is a module with `add_arguments(parser)` and `run(arguments) -> exit status`.

A command's docstring is its help. It imports heavy libraries inside `run`, so that `pettk list` stays instant.
"""

import argparse
import io
import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn

import pettk
from pettk.base import InputError, PettkError, suggest
from pettk.base.memory import collect_less_often
from pettk.components.registry import registry

COMMANDS = ("evaluate", "search", "inspect", "protect", "audit", "report", "reproduce", "list", "describe", "cache")
_CLEAN_UP_SECONDS = 10


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Each command names the nearest of its own flags, which the top parser does not know."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if flags := [word.partition("=")[0] for word in unknown if word.startswith("--")]:
            known = re.findall(r"--[a-z][a-z-]*", self.format_usage())
            raise InputError(f"`{self.prog}` has no flag {flags[0]}; {suggest(flags[0], known)}")
        return arguments, unknown


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pettk", description=pettk.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"pettk {pettk.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"pettk.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


@contextmanager
def _ended_as_by_ctrl_c() -> Iterator[None]:
    """Left alone, these signals end Python with no clean-up. One that is ignored, as under `nohup`, stays so."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        # `timeout` signals the process and then its group. The second signal must not cut the clean-up short.
        if time.monotonic() > last + _CLEAN_UP_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    with ExitStack() as restore:
        for one in signal.Signals if threading.current_thread() is threading.main_thread() else ():
            if one.name in ("SIGTERM", "SIGHUP") and signal.getsignal(one) == signal.SIG_DFL:
                restore.callback(signal.signal, one, signal.signal(one, interrupt))
        yield


@_ended_as_by_ctrl_c()
def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0, 1 if a cell failed, 2 for bad input, or 130 after Ctrl-C or SIGTERM."""
    words = [*(sys.argv[1:] if argv is None else argv)]  # In this package, `list` is the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Not every terminal has ε, and CSV brings its own line ends.
        sys.stdout.reconfigure(errors="backslashreplace", newline="")
    if argv is None:
        collect_less_often()
    try:
        arguments = build_parser().parse_args(words, argparse.Namespace(words=words))
        for problem in registry().problems:
            print(f"pettk: warning: {problem}", file=sys.stderr)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except PettkError as error:
        print("pettk: error:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("pettk: interrupted", file=sys.stderr)
        return 130
    except OSError as error:
        # Python would try once more to write what is left, and print a traceback.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        print(
            f"pettk: error: {error.filename or 'cannot write the output'}: {error.strerror or error}", file=sys.stderr
        )
        return 2
    return status
