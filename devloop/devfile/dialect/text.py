"""Values as Starlark names and prints them."""

import re
import string
import types
from typing import Any

_TYPE_NAMES = {
    str: "string",
    types.BuiltinFunctionType: "builtin_function_or_method",
    types.MethodType: "builtin_function_or_method",
}
_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True))
_PLACEHOLDER = re.compile(r"%(?:\((\w+)\))?([-+ #0-9.]*)(.)", re.DOTALL)


def name_of_type(kind: type) -> str:
    return _TYPE_NAMES.get(kind) or getattr(kind, "_starlark_type", kind.__name__)


def type_name(value: Any) -> str:
    if isinstance(value, list) and hasattr(value, "_starlark_type"):
        return str(value._starlark_type)
    is_builtin = isinstance(value, types.FunctionType) and value.__module__.startswith("devloop.")
    return name_of_type(types.BuiltinFunctionType if is_builtin else type(value))


def to_str(value: Any = "") -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else to_repr(value)


def to_repr(value: Any, outer: tuple[int, ...] = ()) -> str:
    if isinstance(value, str):
        return '"' + "".join(map(_escape, value)) + '"'
    if isinstance(value, types.FunctionType):
        return f"<function {value.__name__.strip('<>')}>"
    if isinstance(value, range):
        bounds = [value.start, value.stop, value.step][: 2 if value.step == 1 else 3]
        return f"range({', '.join(map(str, bounds[1:] if bounds == [0, value.stop] else bounds))})"
    if type(value) not in (list, tuple, dict, set):
        return repr(value)
    if id(value) in outer:
        return "{...}" if isinstance(value, dict) else "[...]"
    inner = (*outer, id(value))
    if isinstance(value, dict):
        pairs = (f"{to_repr(key, inner)}: {to_repr(item, inner)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    items = ", ".join(to_repr(item, inner) for item in value)
    if isinstance(value, tuple):
        return f"({items},)" if len(value) == 1 else f"({items})"
    return f"set([{items}])" if isinstance(value, set) else f"[{items}]"


def _escape(character: str) -> str:
    if character in _ESCAPES:
        return "\\" + _ESCAPES[character]
    return character if character.isprintable() else ascii(character)[1:-1]


class _Shown:
    """A container or string that Python's formatting prints as Starlark would."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __str__(self) -> str:
        return to_str(self._value)

    def __repr__(self) -> str:
        return to_repr(self._value)


def percent(left: Any, right: Any) -> Any:
    if not isinstance(left, str):
        return left % right
    placeholders = [found for found in _PLACEHOLDER.findall(left) if found[2] != "%"]
    if any(name for name, _, _ in placeholders):
        shown = {name for name, _, verb in placeholders if verb in "sr"}
        return left % {key: _Shown(v) if key in shown else v for key, v in right.items()}
    values = right if isinstance(right, tuple) else (right,)
    verbs = [verb for _, _, verb in placeholders] + ["s"] * len(values)
    return left % tuple(
        _Shown(v) if verb in "sr" else v for v, verb in zip(values, verbs, strict=False)
    )


class _Formatter(string.Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> tuple[Any, str]:
        return (args[int(field_name)] if field_name.isdigit() else kwargs[field_name]), field_name

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion == "r":
            return to_repr(value)
        return value if isinstance(value, int | float) and not conversion else to_str(value)


def format_string(template: str, /, *args: Any, **kwargs: Any) -> str:
    return _Formatter().vformat(template, args, kwargs)
