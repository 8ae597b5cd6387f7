"""Builtins called from ordinary Python, with no Devfile and no loop."""

import functools
import sys
from pathlib import Path

from devloop.devfile.context import Context
from devloop.devfile.session import Session
from devloop.model.events import Event, Log
from devloop.model.settings import Settings


def standalone_context() -> Context:
    settings = Settings(Path.cwd() / "Devfile.py", command="")
    return Context(_session(settings), [Path.cwd()])


@functools.lru_cache(maxsize=1)
def _session(settings: Settings) -> Session:
    return Session(settings, _print)


def _print(event: Event) -> None:
    if isinstance(event, Log):
        print(event.text, file=sys.stderr)
