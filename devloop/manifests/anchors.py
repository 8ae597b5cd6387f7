"""Writing out aliases and merge keys as kustomize 5 does, with every scalar spelt as it was."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import events

from devloop.diagnostics import Span
from devloop.manifests.reader import is_merge_key, parse_events
from devloop.manifests.writer import emit
from devloop.manifests.yaml_file import YamlFile


@dataclass
class _Node:
    event: Any
    children: list["_Node"] = field(default_factory=list)


def first_alias(file: YamlFile) -> Span | None:
    """The first alias or merge key. Raises Problem for a file that is broken or over a limit."""
    if not file.may_have_aliases:
        return None
    for top in file.values:
        found = file.positions(top.document)
        merges = [extent for path, extent in found.keys.items() if path[-1] == "<<"]
        if extents := found.aliases + merges:
            return file.span(top.document, min(extents))
    return None


def expand(file: YamlFile) -> bytes:
    return emit(_expanded(parse_events(file.text))).encode()


def _expanded(stream: Iterator[Any]) -> Iterator[Any]:
    for event in stream:
        if isinstance(event, events.NodeEvent):
            yield from _flattened(_node(event, stream, {}))
        else:
            yield event


def _node(event: Any, stream: Iterator[Any], anchors: dict[str, _Node]) -> _Node:
    if isinstance(event, events.AliasEvent):
        return anchors[str(event.anchor)]
    node = _Node(event)
    if isinstance(event, events.CollectionStartEvent):
        while not isinstance(child := next(stream), events.CollectionEndEvent):
            node.children.append(_node(child, stream, anchors))
    if isinstance(event, events.MappingStartEvent):
        node.children = _merged(node.children)
    if event.anchor:
        anchors[event.anchor] = node
        event.anchor = None
    return node


def _merged(children: list[_Node]) -> list[_Node]:
    """A mapping's own keys win wherever they stand, then those of the earliest merged mapping."""
    own, sources = [], []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not is_merge_key(key.event):
            own += [key, value]
        elif isinstance(value.event, events.SequenceStartEvent):
            sources += value.children
        else:
            sources.append(value)
    taken = {key.event.value for key in own[::2]}
    for source in sources:
        for key, value in zip(source.children[::2], source.children[1::2], strict=True):
            if key.event.value not in taken:
                taken.add(key.event.value)
                own += [key, value]
    return own


def _flattened(node: _Node) -> Iterator[Any]:
    if isinstance(node.event, events.CollectionStartEvent):
        # In flow style the emitter would quote an empty value, and null would become "".
        node.event.flow_style = False
    yield node.event
    for child in node.children:
        yield from _flattened(child)
    if isinstance(node.event, events.MappingStartEvent):
        yield events.MappingEndEvent()
    elif isinstance(node.event, events.SequenceStartEvent):
        yield events.SequenceEndEvent()
