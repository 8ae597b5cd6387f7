"""Environment variables from a .env file."""

import re
from pathlib import Path

from devloop import os, read_file, warn, watch_file
from devloop.sdk import Span, builtin, hide_settings, reject, setenv

__all__ = ["dotenv"]

_ENTRY = re.compile(
    r"""[ \t]*(?:\#.*|(?:export[ \t]+)?(?P<name>[^\s=]+)[ \t]*=[ \t]*
        (?:"(?P<quoted>[^"]*)"[ \t]*(?:\#.*)?|(?P<plain>.*))|)(?:\n|\Z)""",
    re.VERBOSE,
)


@builtin
def dotenv(fn: str = ".env", verbose: bool = False, showValues: bool = False) -> None:
    """Put the file's variables in the environment, over any that are there, for this load."""
    if not os.path.exists(fn):
        watch_file(fn)
        warn(f"{fn} does not exist, so it sets no variables")
        return
    text, position = str(read_file(fn)).removeprefix("\ufeff").replace("\r\n", "\n"), 0
    while position < len(text):
        if not (entry := _ENTRY.match(text, position)):
            # Without its text, which may be part of a secret.
            line = Span(Path(os.path.abspath(fn)), text.count("\n", 0, position) + 1)
            reject("this line is not NAME=VALUE", "correct it, or start it with #", line)
        position = entry.end()
        if name := entry["name"]:
            value = entry["quoted"] if entry["plain"] is None else _unquoted(entry["plain"].strip())
            hide_settings({name: value})
            setenv(name, value)
            if verbose:
                print(f"{fn} sets {name}" + f"={value}" * showValues)


def _unquoted(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
    return value[1:-1] if is_quoted else value
