"""What an unquoted YAML scalar means to kubectl: go-yaml's rules, then a trip through JSON."""

import math
import re

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF"], False),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STRAY_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
# Strings to kubectl, but a number, a date or an error to other readers.
_TYPED_ELSEWHERE = re.compile(
    r"=|<<|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([Tt ].*)?"
    r"|[-+]?(0[xob][0-9a-fA-F_]+|([0-9][0-9_]*\.?[0-9_]*|\.[0-9_]+)([eE][-+]?[0-9]+)?)"
)
_INT64 = range(-(2**63), 2**63)


def resolve(text: str) -> Scalar:
    """Raises ValueError for the numbers that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"Kubernetes cannot store the number {text}")
    if text[0] == "." and _STRAY_UNDERSCORE.search(text):
        return text
    digits = text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if match[2] else 0)
        if number in _INT64:
            return number
        if 0 < number < 2**64 and digits[0] != "+":
            return float(number)
    if _FLOAT.fullmatch(digits) and math.isfinite(real := float(digits)):
        return through_json(real)
    return text


def through_json(number: float) -> int | float:
    """Go writes a whole float as its shortest digits with no point, so it returns as an integer."""
    if number.is_integer() and abs(number) < 2**63:
        mantissa, _, exponent = repr(number).removesuffix(".0").partition("e")
        whole, _, fraction = mantissa.partition(".")
        return int(whole + fraction.ljust(int(exponent or 0), "0"))
    return number


def spell(value: Scalar) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(through_json(value) if isinstance(value, float) else value)


def needs_quotes(text: str) -> bool:
    """Whether any YAML reader would take this string for something else."""
    if text in _WORDS:
        return True
    return text[0] in "+-.0123456789=<" and bool(
        _TYPED_ELSEWHERE.fullmatch(text) or _NOT_FINITE.fullmatch(text) or resolve(text) != text
    )
