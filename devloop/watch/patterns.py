"""What a watch passes over: patterns in .dockerignore syntax, and several rules at once."""

from collections.abc import Iterable
from pathlib import Path

from devloop.model.ignore_rules import rules_of
from devloop.watch.inputs import Ignore


def ignoring(base: Path, lines: Iterable[str]) -> Ignore:
    """Unlike git's, each pattern is anchored at `base`, and `!` works inside an ignored folder."""
    return rules_of(base, lines)


def any_of(*rules: Ignore) -> Ignore:
    return lambda path, is_folder: any(rule(path, is_folder) for rule in rules)
