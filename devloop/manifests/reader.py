"""YAML text to plain values, built from the C parser's events."""

import base64
import contextlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from devloop.manifests.scalars import resolve, spell

MAX_DEPTH = 200
MAX_ALIASED_SIZE = 10_000_000
MAX_FILE_SIZE = 128 * 2**20

_CORE_TAG = "tag:yaml.org,2002:"
_MERGE = object()
_NO_KEY = object()


@dataclass
class YamlError(Exception):
    """Lines and columns count from 1. `opened` is where the unfinished construct began."""

    problem: str
    line: int = 1
    column: int = 1
    context: str = ""
    opened: tuple[int, int] | None = None
    over_limit: bool = False

    def move_down(self, lines: int) -> None:
        self.line += lines
        if self.opened:
            self.opened = (self.opened[0] + lines, self.opened[1])


def decode(data: bytes) -> str:
    """UTF-8 or, as PowerShell writes it, UTF-16; with every line end as a line feed."""
    if len(data) > MAX_FILE_SIZE:
        raise YamlError(f"the file is larger than {MAX_FILE_SIZE >> 20} MiB", over_limit=True)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = data[: error.start]
        raise YamlError(
            f"byte 0x{data[error.start]:02x} is not valid {error.encoding.upper()}",
            before.count(b"\n") + 1,
            len(before) - before.rfind(b"\n"),
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def parse_events(text: str) -> Iterator[Any]:
    data = text.encode(errors="surrogatepass")
    try:
        yield from _events(data)
    except MarkedYAMLError as error:
        at, opened = error.problem_mark, error.context_mark
        raise YamlError(
            error.problem,
            at.line + 1,
            at.column + 1,
            error.context or "",
            opened and (opened.line + 1, opened.column + 1),
        ) from None
    except ReaderError as error:
        before = data[: error.position]
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        raise YamlError(str(error.reason), line, column) from None


def _events(data: bytes) -> Iterator[Any]:
    done = 0
    try:
        for event in iter(CParser(data).get_event, None):
            yield event
            done += 1
    except MarkedYAMLError as error:
        if error.problem != "found unexpected ':'":
            raise
        # Go reads `{image: web:1}`. The C parser is too old to, so the slow one takes over.
        yield from itertools.islice(YAML(typ="safe", pure=True).parse(data.decode()), done, None)


def is_merge_key(event: Any) -> bool:
    return bool(event.value == "<<" and (event.implicit[0] or event.tag == _CORE_TAG + "merge"))


def parse(text: str) -> list[Any]:
    """The value of each document. An alias shares its anchor's value, so never modify one."""
    if text.lstrip().startswith("{"):
        # JSON has escapes that YAML lacks; dumped again, it gets the same checks.
        with contextlib.suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), ensure_ascii=False)
    documents: list[Any] = []
    node: Any = documents
    key: Any = _NO_KEY
    # For each open collection: its parent, its key there, its anchor, and `size` at its start.
    stack: list[tuple[Any, Any, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    size = aliased = 0
    for event in parse_events(text):
        kind = type(event)
        try:
            if kind is events.ScalarEvent:
                value = event.value
                size += len(value) + 8
                if value == "<<" and key is _NO_KEY and type(node) is dict and is_merge_key(event):
                    value = _MERGE
                elif event.implicit[0]:
                    value = resolve(value)
                elif not event.implicit[1]:
                    value = _tagged(event.tag, value)
                if event.anchor:
                    anchors[event.anchor] = (value, len(event.value) + 8)
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                _check_depth(len(stack) + 1)
                stack.append((node, key, event.anchor, size))
                node, key = ({} if kind is events.MappingStartEvent else []), _NO_KEY
                size += 8
                continue
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                value = node
                node, key, anchor, start = stack.pop()
                if anchor:
                    anchors[anchor] = (value, size - start)
            elif kind is events.AliasEvent:
                if event.anchor not in anchors:
                    raise ValueError(f"no anchor &{event.anchor} stands earlier in this document")
                value, weight = anchors[event.anchor]
                size, aliased = size + weight, aliased + weight
                if aliased > MAX_ALIASED_SIZE:
                    raise OverflowError(f"aliases expand to over {MAX_ALIASED_SIZE // 10**6} MB")
                _check_depth(len(stack) + _depth(value))
            else:
                anchors.clear()
                continue

            if type(node) is list:
                node.append(value)
            elif key is _NO_KEY:
                key = value if type(value) is str or value is _MERGE else _as_key(value)
            else:
                if key is _MERGE:
                    _merge(node, value)
                else:
                    node[key] = value
                key = _NO_KEY
        except (ValueError, OverflowError) as error:
            at, over_limit = event.start_mark, isinstance(error, OverflowError)
            raise YamlError(str(error), at.line + 1, at.column + 1, over_limit=over_limit) from None
    return documents


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise OverflowError(f"values are nested more than {MAX_DEPTH} deep")


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _tagged(tag: str, text: str) -> Any:
    name = tag.removeprefix(_CORE_TAG)
    if name == "binary":
        return base64.b64decode(text).decode(errors="replace")
    types = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}
    if name not in types:
        return text
    if type(value := resolve(text)) not in types[name]:
        raise ValueError(f"this value is not a valid !!{name}")
    return value


def _as_key(value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        raise ValueError("a key must be a string, a number or a boolean")
    return spell(value)


def _merge(target: dict[str, Any], value: Any) -> None:
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise ValueError("`<<` takes a mapping or a list of mappings")
        target.update(source)
