"""Where each field of a YAML document stands. Only diagnostics pay for this second pass."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import events

from devloop.manifests.objects import FieldPath
from devloop.manifests.reader import parse_events
from devloop.manifests.scalars import resolve, spell


class Extent(NamedTuple):
    """Lines and columns count from 0, and `start` and `end` are offsets into the text."""

    line: int
    column: int
    start: int
    end: int
    one_line: bool


@dataclass
class Positions:
    keys: dict[FieldPath, Extent] = field(default_factory=dict)
    values: dict[FieldPath, Extent] = field(default_factory=dict)
    # Each repeated key: its path, the first place and the later one.
    duplicates: list[tuple[FieldPath, Extent, Extent]] = field(default_factory=list)
    unquoted_keys: set[FieldPath] = field(default_factory=set)
    aliases: list[Extent] = field(default_factory=list)


@dataclass
class _Open:
    path: FieldPath
    is_mapping: bool
    start: Any
    children: int = 0
    key: str = ""


def positions(text: str) -> Positions:
    found = Positions()
    stack: list[_Open] = []
    for event in parse_events(text):
        if isinstance(event, events.CollectionEndEvent):
            closed = stack.pop()
            found.values[closed.path] = _extent(closed.start, event.end_mark)
        if not isinstance(event, events.NodeEvent):
            continue
        extent = _extent(event.start_mark, event.end_mark)
        if isinstance(event, events.AliasEvent):
            found.aliases.append(extent)
        path: FieldPath = ()
        is_key = False
        if stack:
            parent = stack[-1]
            is_key = parent.is_mapping and parent.children % 2 == 0
            if is_key:
                parent.key = _key_of(event)
            path = (*parent.path, parent.key if parent.is_mapping else parent.children)
            parent.children += 1
        if is_key:
            if path in found.keys and not any(path[: len(p)] == p for p, _, _ in found.duplicates):
                found.duplicates.append((path, found.keys[path], extent))
            found.keys[path] = extent
            if isinstance(event, events.ScalarEvent) and event.implicit[0]:
                found.unquoted_keys.add(path)
        else:
            found.values[path] = extent
        if isinstance(event, events.CollectionStartEvent):
            stack.append(_Open(path, isinstance(event, events.MappingStartEvent), event.start_mark))
    return found


def _key_of(event: Any) -> str:
    if not isinstance(event, events.ScalarEvent):
        return ""
    return spell(resolve(event.value)) if event.implicit[0] else str(event.value)


def _extent(start: Any, end: Any) -> Extent:
    return Extent(start.line, start.column, start.index, end.index, start.line == end.line)
