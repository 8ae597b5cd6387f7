"""The catalogue of codes, behind `devloop explain` and docs/diagnostics.md."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics.diagnostic import Severity


@dataclass(frozen=True)
class Entry:
    family: str
    severity: Severity
    text: str


@functools.cache
def catalogue() -> dict[str, Entry]:
    entries = {}
    for path in sorted(Path(__file__).with_name("codes").glob("*.toml")):
        table = tomllib.loads(path.read_text("utf-8"))
        for severity in ("error", "warning", "note"):
            for code, text in table.get(severity, {}).items():
                entries[code] = Entry(table["title"], severity, " ".join(text.split()))
    return entries
