"""The catalogue of codes, behind `devloop explain` and docs/diagnostics.md."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Description:
    family: str
    severity: Severity
    text: str


@functools.cache
def catalogue() -> dict[str, Description]:
    import tomllib  # here, since a run with no diagnostic never needs it

    entries = {}
    for path in sorted(Path(__file__).with_name("codes").glob("*.toml")):
        table = tomllib.loads(path.read_text("utf-8"))
        for severity in ("error", "warning", "note"):
            for code, text in table.get(severity, {}).items():
                entries[code] = Description(table["title"], severity, " ".join(text.split()))
    return entries
