"""From an object that a chart yielded back to a line of its templates, which are not YAML."""

import re
from collections.abc import Iterable
from pathlib import Path

from devloop.diagnostics import Span
from devloop.manifests.objects import FieldPath, Manifest, dig
from devloop.watch.state import look


def locate_in_templates(
    paths: Iterable[Path], manifest: Manifest, field: FieldPath, *, sure: bool = False
) -> Span | None:
    """The line with the field's key, in the document that looks most like the object.

    `sure` is for paths that may not hold the object at all: its kind and the value must be there.
    """
    key = next((step for step in reversed(field) if isinstance(step, str)), "kind")
    has_key = re.compile(rf"""\b{re.escape(key)}["']?\s*:""")
    has_kind = re.compile(rf"""\bkind["']?\s*:\s*["']?{re.escape(manifest.id.kind)}\b""")
    value = str(dig(manifest.body, *field))
    candidates: list[tuple[tuple[bool, bool, int], Span]] = []
    for path in paths:
        source = (look(path).data or b"").decode(errors="replace")
        number = 0
        for document in re.split(r"\n(?=---)", source):
            # A template spells out only part of a name, as in `{{ .Release.Name }}-wipe`.
            name_parts = sum(part in document for part in manifest.id.name.split("-"))
            for line in document.split("\n"):
                number += 1
                if has_key.search(line) and not line.lstrip().startswith("#"):
                    signs = (bool(has_kind.search(document)), value in line)
                    if all(signs) or not sure:
                        candidates.append(((*signs, name_parts), Span(path, number, source=source)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None
