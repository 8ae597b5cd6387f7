"""The names that each dialect puts in place of Python's, or beside them."""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from devloop.devfile.dialect.text import (
    format_string,
    name_of_type,
    percent,
    to_repr,
    to_str,
    type_name,
)


class _Elements(list[Any]):
    """What `elems()` and its kin return."""

    def __init__(self, items: Iterable[Any], text: str | bytes, method: str) -> None:
        super().__init__(items)
        self._starlark_type = f"{type_name(text)}.{method.replace('_ord', '')}"
        self._shown = f"{to_repr(text)}.{method}()"

    def __repr__(self) -> str:
        return self._shown


class _Bytes(bytes):
    """An index gives bytes, where Python's gives a number."""

    _starlark_type = "bytes"

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return _Bytes([found] if isinstance(found, int) else found)


def _splitlines(text: str, keepends: bool = False) -> list[str]:
    *lines, last = text.split("\n")
    return [line + "\n" * keepends for line in lines] + [last] * bool(last)


_TEXT_METHODS: dict[str, Callable[..., Any]] = {
    "elems": lambda text: _Elements(text, text, "elems"),
    "codepoints": lambda text: _Elements(text, text, "codepoints"),
    "elem_ords": lambda text: _Elements(text.encode(), text, "elem_ords"),
    "codepoint_ords": lambda text: _Elements(map(ord, text), text, "codepoint_ords"),
    "format": format_string,
    "splitlines": _splitlines,
    "strip": lambda text, characters="": text.strip(characters or None),
    "lstrip": lambda text, characters="": text.lstrip(characters or None),
    "rstrip": lambda text, characters="": text.rstrip(characters or None),
}
_DICT_METHODS: dict[str, Callable[..., Any]] = {
    "keys": lambda mapping: list(mapping.keys()),
    "values": lambda mapping: list(mapping.values()),
    "items": lambda mapping: list(mapping.items()),
    "popitem": lambda mapping: (key := next(iter(mapping)), mapping.pop(key)),
}
METHODS = frozenset({*_TEXT_METHODS, *_DICT_METHODS})


def _attribute(value: Any, name: str, *default: Any) -> Any:
    is_text = isinstance(value, str | bytes)
    methods = _TEXT_METHODS if is_text else _DICT_METHODS if isinstance(value, Mapping) else {}
    if name in methods:
        return functools.partial(methods[name], value)
    return getattr(value, name, *default)


def _compare(comparison: str, left: Any, right: Any) -> Any:
    if comparison in ("In", "NotIn"):
        by_name = isinstance(left, type) and name_of_type(left) in right
        return (by_name or left in right) == (comparison == "In")
    if isinstance(left, type) and isinstance(right, str):
        left = name_of_type(left)
    elif isinstance(right, type) and isinstance(left, str):
        right = name_of_type(right)
    return (operator.eq if comparison == "Eq" else operator.ne)(left, right)


def _hash(text: str) -> int:
    """Java's String.hashCode, as Starlark has it. Python's would differ on every run."""
    total = functools.reduce(lambda total, character: total * 31 + ord(character), text, 0)
    return (total + 2**31) % 2**32 - 2**31


def names(is_python: bool) -> dict[str, Any]:
    if is_python:
        return {"__compare__": _compare}
    return {
        "__attribute__": _attribute,
        "__bytes_literal__": _Bytes,
        "__percent__": percent,
        "type": type_name,
        "str": to_str,
        "repr": to_repr,
        "dir": lambda value: [name for name in dir(value) if not name.startswith("__")],
        "hash": _hash,
        "getattr": _attribute,
        "hasattr": lambda value, name: _attribute(value, name, names) is not names,
        "print": lambda *values, sep=" ": print(sep.join(map(to_str, values))),
        "zip": lambda *iterables: list(zip(*iterables, strict=False)),
        "enumerate": lambda iterable, start=0: list(enumerate(iterable, start)),
        "reversed": lambda iterable: list(iterable)[::-1],
        "sorted": lambda iterable, key=None, reverse=False: sorted(
            iterable, key=key, reverse=reverse
        ),
    }
