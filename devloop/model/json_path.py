"""The part of kubectl's JSONPath that can point at a field."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from devloop.manifests.objects import FieldPath, dig, walk

_STEP = (
    r"(?P<descend>\.(?=\.))|(?P<all>\.\*|\.?\[\*?:?\])|\.(?P<key>(?:\\.|[^.\[\]{}\s\\])+)"
    r"""|\.?\[(?:(?P<index>-?\d+)|["'](?P<quoted>[^"']*)["']"""
    r"""|\?\(@\.(?P<field>[\w.-]+) *(?P<test>[=!]=) *["']?(?P<value>[^"')]*)["']?\))\]"""
)


@functools.cache
def steps_of(path: str) -> tuple[re.Match[str], ...]:
    """Raises ValueError for a path that is not understood."""
    braced = re.fullmatch(r"\{\$?(.+)\}", path.strip())
    steps = tuple(re.finditer(_STEP, braced[1])) if braced else ()
    if not braced or "".join(step[0] for step in steps) != braced[1]:
        raise ValueError(path)
    return steps


def select(path: str, root: Any) -> list[tuple[FieldPath, Any]]:
    found: list[tuple[FieldPath, Any]] = [((), root)]
    for step in steps_of(path):
        found = [(at + more, child) for at, value in found for more, child in _take(step, value)]
    return found


def _take(step: re.Match[str], value: Any) -> Iterator[tuple[FieldPath, Any]]:
    if step["descend"]:
        yield from walk(value)
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if _admits(step, key, child, len(value)):
                yield (key,), child


def _admits(step: re.Match[str], key: str | int, child: Any, siblings: int) -> bool:
    if step["index"]:
        return key in (int(step["index"]), int(step["index"]) + siblings)
    if step["field"]:
        is_equal = str(dig(child, *step["field"].split("."))) == step["value"]
        return is_equal == (step["test"] == "==")
    return bool(step["all"]) or key == (step["quoted"] or (step["key"] or "").replace("\\", ""))
