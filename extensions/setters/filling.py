"""Writing values into marked fields, and changing no other character."""

import json
import re
from collections.abc import Mapping
from typing import Any

from devloop import decode_yaml, encode_yaml
from devloop.sdk import Problem, listing, reject

from .marks import SETTER, Mark, whole_values

_NUMBER_OR_BOOLEAN = re.compile(r"true|false|0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*([^\r\n]*)")


def fill(text: str, marks: list[Mark], values: Mapping[str, Any]) -> str:
    known, pieces, done = whole_values(marks), [], 0
    for mark in marks:
        # A mark inside a list that has been replaced is gone.
        if mark.field.start < done or values.keys().isdisjoint(mark.names):
            continue
        is_list = isinstance(mark.field.value, list) or (
            mark.field.value is None and isinstance(values.get(mark.names[0]), list | tuple)
        )
        new = _list(mark, values) if is_list else _scalar(mark, values, known)
        pieces += [text[done : mark.field.start], new if mark.written else " " + new]
        done = mark.field.end
    return "".join(pieces) + text[done:]


def _scalar(mark: Mark, values: Mapping[str, Any], known: Mapping[str, str]) -> str:
    parts = {name: _characters(mark, name, values[name]) for name in mark.names if name in values}
    if missing := [name for name in mark.names if name not in parts]:
        if (current := mark.parts(known)) is None:
            message = f"this value does not have the shape `{mark.pattern}`"
            reject(message, f"correct it or its comment, or set {listing(missing)} too", mark.span)
        parts = current | parts
    new = SETTER.sub(lambda setter: parts[setter[1]], mark.pattern)
    if new == mark.field.characters and mark.written:
        return mark.written
    if header := _BLOCK_HEADER.match(mark.written):
        return _quoted(new) + header[1]
    if mark.written.startswith("'") and new.isprintable():
        return "'" + new.replace("'", "''") + "'"
    if mark.written.startswith(('"', "'")):
        return _quoted(new)
    # Text takes the field's type where it can, so "3" from a command line is a number of replicas.
    is_typed = mark.is_whole and not isinstance(values[mark.names[0]], str)
    if is_typed or (not isinstance(mark.field.value, str) and _NUMBER_OR_BOOLEAN.fullmatch(new)):
        return new
    return _string(new, mark.field.in_flow)


def _list(mark: Mark, values: Mapping[str, Any]) -> str:
    name = mark.names[0]
    if not mark.is_whole:
        reject("a list takes one whole setter", f"end its comment in `${{{name}}}`", mark.span)
    items = values[name]
    if isinstance(items, str):
        try:
            items = decode_yaml(items) if items.strip() else []
        except Problem:
            items = None
    if not isinstance(items, list | tuple):
        reject(f"the setter `{name}` marks a list", "give a list, such as [a, b]", mark.span)
    is_block = mark.written.startswith("-")
    words = [_string(i, not is_block) if isinstance(i, str) else _quoted(i) for i in items]
    if not is_block:
        return f"[{', '.join(words)}]"
    line_end = "\r\n" if "\r\n" in mark.text else "\n"
    # Dashes may stand level with their key, and brackets may not.
    return (line_end + " " * len(mark.before)).join(f"- {word}" for word in words) or "  []"


def _characters(mark: Mark, name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        message = f"the setter `{name}` is given a list, and marks a single value"
        reject(message, "give a string, a number or a boolean", mark.span)
    return value if isinstance(value, str) else json.dumps(value)


def _string(text: str, in_flow: bool) -> str:
    can_be_plain = str(encode_yaml([text])) == f"- {text}\n"
    breaks_flow = in_flow and re.search(r"[][{},:?]", text)
    return text if can_be_plain and not breaks_flow else _quoted(text)


def _quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
