"""Ignore rules in .dockerignore syntax, which .tiltignore and every `ignore=` share."""

import os
from collections.abc import Iterable
from pathlib import Path

from devloop.watch.inputs import Ignore


def ignoring(base: Path, lines: Iterable[str]) -> Ignore:
    """Unlike git's, each pattern is anchored at `base`, and `!` works inside an ignored folder."""
    patterns = []
    for line in filter(None, map(str.strip, lines)):
        if not line.startswith("#"):
            pattern = os.path.normpath(os.path.join(_literal(base), line.lstrip("!").strip()))
            if line.lstrip("!").startswith("/") and not pattern.startswith(_literal(base) + "/"):
                pattern = os.path.normpath(_literal(base) + pattern)
            patterns.append("!" * line.startswith("!") + pattern)
    if not patterns:
        return lambda path, is_folder: False

    from pathspec import PathSpec

    spec = PathSpec.from_lines("gitignore", patterns)
    kept = [pattern[1:].partition("*")[0] for pattern in patterns if pattern.startswith("!")]

    def ignore(path: Path, is_folder: bool) -> bool:
        folder = f"{_literal(path)}/"
        may_hold_kept = is_folder and any(
            k.startswith(folder) or folder.startswith(k) for k in kept
        )
        return not may_hold_kept and spec.match_file(path)

    return ignore


def any_of(*rules: Ignore) -> Ignore:
    return lambda path, is_folder: any(rule(path, is_folder) for rule in rules)


def _literal(path: Path) -> str:
    return "".join(f"\\{c}" if c in "\\[]*?" else c for c in str(path))
