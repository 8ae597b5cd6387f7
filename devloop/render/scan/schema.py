"""The fields of a kustomization, from toolchain/facts/fields.toml."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from devloop.manifests.yaml_file import Place
from devloop.toolchain.versions import Range, facts

Role = Literal["resource", "component", "patch", "plugin", "setting", "data", "env", "values"]


@dataclass
class Field:
    name: str
    reads: Role | None = None
    versions: Range | None = None
    # By lower-case name, since kustomize takes keys in any case.
    children: dict[str, "Field"] = field(default_factory=dict)


@functools.cache
def schema() -> Field:
    root, table = Field(""), facts("fields")

    def fields(patterns: str) -> Iterator[Field]:
        for pattern in (each for word in patterns.split() for each in _expand(word)):
            node = root
            for step in pattern.split("."):
                node = node.children.setdefault(step.lower(), Field(step))
            yield node

    list(fields(table["plain"]))
    for role, patterns in table["reads"].items():
        for node in fields(patterns):
            node.reads = role
    for patterns, versions in table["versions"].items():
        for node in fields(patterns):
            node.versions = Range(versions)
    return root


def fields_of(place: Place, parent: Field) -> Iterator[tuple[Place, Field | None, Field]]:
    """Every place below this one, with its field (None if unknown) and that of its parent."""
    if not parent.children:
        return
    if isinstance(place.value, dict):
        steps = [(place.at(key), key.lower()) for key in place.value]
    else:
        steps = [(item, "*") for item in place.select("*")]
    for inner, name in steps:
        known = parent.children.get(name)
        yield inner, known, parent
        if known:
            yield from fields_of(inner, known)


def _expand(pattern: str) -> Iterator[str]:
    match = re.search(r"\{([^{}]*)\}", pattern)
    if not match:
        yield pattern
        return
    for option in match[1].split(","):
        yield from _expand(pattern[: match.start()] + option + pattern[match.end() :])
