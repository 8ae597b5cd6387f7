"""The values that carry a comment, with their exact place in the text, for editing in place."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ruamel.yaml import events

from devloop.manifests.reader import YamlError, parse_events
from devloop.manifests.scalars import Scalar, resolve

_AFTER_VALUE = re.compile(r"[ \t]*,?[ \t]+#([^\r\n]*)")
_AFTER_KEY = re.compile(r"[ \t]*:(?:[ \t]+[&!]\S*)*[ \t]+#([^\r\n]*)")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*[ \t]+#([^\r\n]*)")
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*\s+(?:#.*\s+)*)*")


@dataclass(frozen=True)
class Commented:
    """A scalar or a list. `text[start:end]` is how it is written, without its anchor and tag."""

    comment: str
    start: int
    end: int
    # What kubectl reads: for a list, its scalar items.
    value: Scalar | list[Scalar]
    # A scalar's characters, so that 1.10 keeps its zero.
    characters: str = ""
    in_flow: bool = False


@dataclass
class _Open:
    event: Any
    key: Any
    children: list[Any] = field(default_factory=list)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)


def commented_values(text: str) -> Iterator[Commented]:
    """A comment belongs to the value that it follows, or whose key it follows. Raises YamlError."""
    stack: list[_Open] = []
    end = 0
    for event in parse_events(text):
        if isinstance(event, events.CollectionEndEvent):
            closed = stack.pop()
            end = event.end_mark.index if closed.event.flow_style else end
            comment = _comment(text, closed.key, end if closed.event.flow_style else None)
            if comment and not closed.is_mapping:
                items = [_value(e) for e in closed.children if isinstance(e, events.ScalarEvent)]
                yield Commented(comment, _start(text, closed.event, end), end, items)
        if not isinstance(event, events.NodeEvent):
            continue
        siblings = stack[-1].children if stack else []
        in_mapping = bool(stack) and stack[-1].is_mapping
        key = siblings[-1] if in_mapping and len(siblings) % 2 else None
        siblings.append(event)
        end = event.end_mark.index
        if isinstance(event, events.CollectionStartEvent):
            stack.append(_Open(event, key))
        elif isinstance(event, events.ScalarEvent) and (key or not in_mapping):
            yield from _scalar(text, event, key, bool(stack and stack[-1].event.flow_style))


def _scalar(text: str, event: Any, key: Any, in_flow: bool) -> Iterator[Commented]:
    end = event.end_mark.index
    start = _start(text, event, end)
    if event.style in ("|", ">"):
        header = _BLOCK_HEADER.match(text, start)
        comment = header[1] if header else ""
        end = start + len(text[start:end].rstrip())
    else:
        comment = _comment(text, key, end)
    if comment:
        yield Commented(comment, start, end, _value(event), event.value, in_flow)
    elif event.style == "|" and getattr(key, "value", "") == "patch" and "#" in event.value:
        # A kustomization's inline patch is YAML too.
        body = text.index("\n", start) + 1
        with contextlib.suppress(YamlError):
            for inner in commented_values(text[body:end]):
                yield replace(inner, start=body + inner.start, end=body + inner.end)


def _comment(text: str, key: Any, end: int | None) -> str:
    found = None if end is None else _AFTER_VALUE.match(text, end)
    found = found or (key and _AFTER_KEY.match(text, key.end_mark.index))
    return found[1] if found else ""


def _start(text: str, event: Any, end: int) -> int:
    found = _ANCHOR_AND_TAG.match(text, event.start_mark.index, end)
    assert found
    return found.end()


def _value(event: Any) -> Scalar:
    with contextlib.suppress(ValueError):
        if event.implicit[0]:
            return resolve(event.value)
    return str(event.value)
