"""Plain values to YAML that every reader takes the same way, in the style of Go's tools."""

import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ruamel.yaml import events
from ruamel.yaml.cyaml import CEmitter

from devloop.manifests.scalars import needs_quotes, spell

_NUMBER_RUN = re.compile(r"([0-9]+)")


def dump(value: Any) -> str:
    """One document, with sorted keys."""
    return emit(
        [
            events.StreamStartEvent(),
            events.DocumentStartEvent(explicit=False),
            *_events(value),
            events.DocumentEndEvent(explicit=False),
            events.StreamEndEvent(),
        ]
    )


def emit(stream: Iterable[Any]) -> str:
    output = io.StringIO()
    emitter = CEmitter(output, allow_unicode=True, width=80)
    for event in stream:
        emitter.emit(event)
    text = output.getvalue()
    # libyaml closes a bare scalar with `...`, which Go leaves out.
    return text.removesuffix("...\n") if text.endswith("\n...\n") else text


def _events(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield events.MappingStartEvent(None, None, True, flow_style=False)
        for key in sorted(value, key=_natural):
            yield from _events(key)
            yield from _events(value[key])
        yield events.MappingEndEvent()
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True, flow_style=False)
        for item in value:
            yield from _events(item)
        yield events.SequenceEndEvent()
    elif isinstance(value, str):
        style = "|" if "\n" in value else '"' if needs_quotes(value) else None
        yield events.ScalarEvent(None, None, (True, True), value, style=style)
    else:
        yield events.ScalarEvent(None, None, (True, True), spell(value))


def _natural(key: str) -> list[str | int]:
    """`a2` sorts before `a10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBER_RUN.split(key))]
