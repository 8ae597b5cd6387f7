"""The environment of the loop's children, which a load under way must not affect."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping

_lock = threading.Lock()
# Stands in for os.environ while that is lent to a load.
_held: dict[str, str] | None = None


def current() -> dict[str, str]:
    """As the last good load left it. Outside a load, use this and not `os.environ`."""
    with _lock:
        return dict(os.environ if _held is None else _held)


@contextlib.contextmanager
def on_trial() -> Iterator[None]:
    """Changes to os.environ are hidden from `current`, and undone at the end unless kept."""
    global _held
    with _lock:
        _held = dict(os.environ)
    try:
        yield
    finally:
        with _lock:
            become(_held)
            _held = None


def keep() -> None:
    """The changes of this trial so far are to stay."""
    global _held
    with _lock:
        _held = dict(os.environ)


def become(variables: Mapping[str, str]) -> None:
    update(dict.fromkeys(os.environ) | dict(variables))


def update(variables: Mapping[str, str | None]) -> None:
    """None unsets."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        elif os.environ.get(name) != value:
            os.environ[name] = value
