"""Environment variables from a .env file."""

import io
from pathlib import Path

from dotenv.parser import parse_stream

from devloop import os, read_file, warn, watch_file
from devloop.sdk import Span, builtin, hide_settings, reject, setenv

__all__ = ["dotenv"]


@builtin
def dotenv(fn: str = ".env", verbose: bool = False, showValues: bool = False) -> None:
    """Put the file's variables in the environment, over any that are there, for this load."""
    if not os.path.exists(fn):
        watch_file(fn)
        warn(f"{fn} does not exist, so it sets no variables")
        return
    for entry in parse_stream(io.StringIO(str(read_file(fn)), newline=None)):
        if entry.error or (entry.key and entry.value is None):
            # An entry begins with the blank lines before it.
            text, number = entry.original
            number += text[: len(text) - len(text.lstrip())].count("\n")
            # Without its text, which may be part of a secret.
            line = Span(Path(os.path.abspath(fn)), number)
            reject("this line is not NAME=VALUE", "correct it, or start it with #", line)
        if entry.key and entry.value is not None:
            hide_settings({entry.key: entry.value})
            setenv(entry.key, entry.value)
            if verbose:
                print(f"{fn} sets {entry.key}" + f"={entry.value}" * showValues)
