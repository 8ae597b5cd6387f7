r"""One .dockerignore pattern as a regular expression.

Docker compares the simplest patterns as text. The others it rewrites, without parsing them, to a
regular expression for Go. That shows: `**.pyc` matches `a.pyc` but `**.py[c]` does not, `[!a]` is
no negation, and `\d` is a digit. The same two steps are taken here, so that all of it carries over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_ANYTHING = r"[\s\S]*"
_PLAIN = r"[^*?\[\]\\]*"
_WILDCARDS = {"*": "[^/]*", "?": "[^/]", "**": "(.*/)?", "**/": "(.*/)?"}

# Up to the first `*` after some text, Docker also demands a well-formed shell pattern.
_MEMBER = r"(?:\\.|[^-\]\\])"
_WELL_FORMED = rf"\**+(?:\\.|\[\^?+(?:{_MEMBER}(?:-{_MEMBER})?)+\]|[^*\[\\])*+(?:\*|\Z)"

_ESCAPE = r"\\(?:x[0-9A-Fa-f]{2}|0[0-7]{0,2}|[1-7][0-7]{1,2}|.)"
_CLASS_NAME = r"\[:\w+:\]"
_CLASS = rf"\[\^?+\]?+(?:{_CLASS_NAME}|\\.|[^\]\\])*+\]"
_GO_PIECE = rf"\(\.\*/\)\?|(?:{_CLASS}|{_ESCAPE}|.)\*?"
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}
_USE_SLASHES = r"separate folders with `/`, and write `\\` for a backslash in a name"
_WRITE_A_CLASS = r"write a class like `[a-z_\-]`, or `\[` for a bracket in a name"


class BadPattern(ValueError):
    def __init__(self, reason: str, fix: str) -> None:
        super().__init__(reason)
        self.fix = fix


@dataclass(frozen=True)
class Glob:
    whole: re.Pattern[str]
    # Matches at least every text with which a match of `whole` can begin.
    beginning: re.Pattern[str]


def compile_glob(text: str) -> Glob:
    pieces = _compared_as_text(text) or list(_from_go(_to_go(text)))
    if not re.match(_WELL_FORMED, text, re.DOTALL):
        raise BadPattern("a `-` or `]` in its brackets is out of place", _WRITE_A_CLASS)
    loose = (_ANYTHING if piece == _WILDCARDS["**"] else rf"(?:{piece}|\Z)" for piece in pieces)
    try:
        return Glob(re.compile("".join(pieces), re.ASCII), re.compile("".join(loose), re.ASCII))
    except re.error as error:
        raise BadPattern(error.msg, _WRITE_A_CLASS) from None


def literal(path: str) -> str:
    """The pattern that stands for this very path."""
    return re.sub(r"[*?\[\]\\^]", r"\\\g<0>", path)


def _compared_as_text(text: str) -> list[str] | None:
    if re.fullmatch(_PLAIN, text):
        return [*map(re.escape, text)]
    if re.fullmatch(rf"\*\*/{_PLAIN}", text):
        return [f"(?:{_ANYTHING}/)?", *map(re.escape, text[3:])]
    if re.fullmatch(rf"\*\*{_PLAIN}", text):
        return [_ANYTHING, *map(re.escape, text[2:])]
    if re.fullmatch(rf"{_PLAIN}\*\*", text):
        return [*map(re.escape, text[:-2]), _ANYTHING]
    return None


def _to_go(text: str) -> str:
    def rewrite(match: re.Match[str]) -> str:
        word = match[0]
        if word == "\\":
            raise BadPattern("it ends with a backslash", _USE_SLASHES)
        if word == "**" and match.end() == len(text):
            return ".*"
        return word if word.startswith("\\") else _WILDCARDS.get(word, "\\" + word)

    return re.sub(r"\\.?|\*\*/?|[*?.+()|{}$]", rewrite, text, flags=re.DOTALL)


def _from_go(expression: str) -> Iterator[str]:
    for piece in re.findall(_GO_PIECE, expression, re.DOTALL):
        if piece in ("[", "[*"):
            raise BadPattern("a `[` is never closed", _WRITE_A_CLASS)
        if piece.startswith("["):
            yield _class(piece)
        else:
            yield re.sub(_ESCAPE, lambda match: _escape(match[0]), piece)


def _class(piece: str) -> str:
    def member(match: re.Match[str]) -> str:
        word = match[0]
        if word.startswith("\\"):
            return _escape(word, in_class=True)
        if len(word) == 1:
            return re.escape(word)
        if word[2:-2] not in _NAMED_CLASSES:
            raise BadPattern(f"there is no class `{word}`", _WRITE_A_CLASS)
        return _NAMED_CLASSES[word[2:-2]]

    # Python reserves `[`, `&&`, `~~` and `--` in a class.
    return "[" + re.sub(rf"{_CLASS_NAME}|{_ESCAPE}|[\[&~]|(?<=-)-", member, piece[1:])


def _escape(word: str, in_class: bool = False) -> str:
    sign = word[1]
    if sign == "0" or (sign.isdigit() and len(word) > 2):
        return re.escape(chr(int(word[1:], 8)))
    if len(word) > 2 or sign in "afnrtvdDsSwW" or (sign.isascii() and not sign.isalnum()):
        return word
    if sign in "AbBz" and not in_class:
        return word.replace("z", "Z")
    raise BadPattern(f"`{word}` is not an escape", _USE_SLASHES)
