"""Naming what devloop has been waiting for, so that it never hangs without a word."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

AFTER = 5.0

_MOST_ARGUMENTS = 3
# Options say little, and settings and URLs may hold credentials.
_NOT_SHOWN = re.compile(r"^-|=|://.*@")

_listener: Callable[[str], None] | None = None


def report_to(listener: Callable[[str], None]) -> None:
    """It is called from the thread that waits."""
    global _listener
    _listener = listener


def report(name: str) -> None:
    if _listener:
        _listener(f"still waiting for {name}")


def name_of(argv: Sequence[str | Path]) -> str:
    program, *arguments = map(str, argv)
    shown = [argument for argument in arguments if not _NOT_SHOWN.search(argument)]
    return "`" + " ".join([os.path.basename(program), *shown[:_MOST_ARGUMENTS]]) + "`"
