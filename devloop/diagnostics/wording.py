"""Small phrases that many messages share."""

import os
from collections.abc import Iterable
from pathlib import Path


def relative(path: Path) -> str:
    """A path as the user would type it. Commands run in the Devfile's folder."""
    try:
        short = os.path.relpath(path)
    except OSError:  # the working folder has been deleted
        return str(path)
    return str(path) if short.startswith("../" * 3) else short


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listing(names: Iterable[str], most: int = 3) -> str:
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a slip for."""
    import difflib

    by_lower = {choice.lower(): choice for choice in choices if choice != word}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[matches[0]] if matches else None
