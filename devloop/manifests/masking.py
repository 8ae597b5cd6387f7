"""Keeping Secret values out of everything that is shown.

Two guards work together: values that devloop has seen are replaced wherever they turn up, and the
parts of a file that hold secrets are blanked by their position, which needs no valid YAML.
"""

import base64
import contextlib
import json
import re
import threading
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from devloop.diagnostics import Diagnostic, Span
from devloop.manifests.objects import Object, dig, walk

HIDDEN = "[hidden]"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# Shorter values turn up in any text by chance, so only their position hides them.
_SHORTEST = 5
_MOST_REMEMBERED = 20_000

_SECRET_KIND = re.compile(
    r"""kind["']?\s*:\s*["']?secret(generator|list)?\b|stringData\s*:""", re.I
)
_HARMLESS = re.compile(
    r"""\s*(-\s+)?(apiVersion|kind|name|namespace|type|behavior|op|path):\s*[\w./"'-]*\s*"""
)
_VALUE_SECTION = re.compile(r"\s*(-\s+)?(data|stringData|literals|value)\b", re.I)
_OPTION_VALUE = re.compile(r"""(--from-literal\W{1,4}[\w.-]+=|--[\w-]*password[= ]+)[^\s)]+""")
_PATCHES_DATA = re.compile(r"""path["']?\s*:\s*["']?/(stringData|data)\b""")
_ENV_LINE = re.compile(r"\s*(export\s+)?[\w.-]+=")
_SECRET_CALL = re.compile(r"\bsecret_\w+\(")
_QUOTED_VALUE = re.compile(r"""((?::|password\s*=)\s*)(["']).*?\2""")
_WORD = re.compile(rf"[\w+-]{{{_SHORTEST},}}")
_FIELD_WORDS = {"Secret", "apiVersion", "metadata", "stringData", "literals", "files", "value"}
_URL_PASSWORD = re.compile(r"(?<=://)[^/@\s:]+:[^/@\s]+(?=@)")
_KEY_PREFIX = re.compile(r"""\s*(-\s+)?["']?[\w.-]{1,40}["']?(:\s+|:$)|\s*(-\s+["']?[\w.-]+=)?""")


class Secrets:
    def __init__(self) -> None:
        self.in_logs = True
        self._lock = threading.Lock()
        self._values: dict[str, None] = {}
        self._longest_first: list[str] = []

    def learn(self, values: Iterable[str]) -> None:
        forms = dict.fromkeys(form for value in values for form in _forms(value))
        with self._lock:
            if forms.keys() <= self._values.keys():
                return
            older = [value for value in self._values if value not in forms]
            self._values = dict.fromkeys(older[-_MOST_REMEMBERED:]) | forms
            self._longest_first = sorted(self._values, key=len, reverse=True)

    def learn_object(self, body: Object) -> None:
        def scalars(field: str) -> list[str]:
            found = (value for _, value in walk(dig(body, field)))
            return [str(v) for v in found if v is not None and not isinstance(v, dict | list)]

        values = scalars("stringData") + scalars("data")
        for encoded in scalars("data"):
            with contextlib.suppress(ValueError):
                values.append(base64.b64decode(encoded).decode())
        self.learn(values)

    def mask(self, text: str) -> str:
        for value in self._longest_first:
            if value in text:
                text = text.replace(value, HIDDEN)
        text = _OPTION_VALUE.sub(rf"\1{HIDDEN}", text) if "--" in text else text
        return _URL_PASSWORD.sub(HIDDEN, text) if "@" in text else text

    def clip(self, text: str, most: int = 400) -> str:
        """Masked first, since the start of a long value would no longer be recognised."""
        return self.mask(text)[:most]

    def mask_diagnostic(self, diagnostic: Diagnostic) -> Diagnostic:
        shown = {span: self._mask_span(span) for span in diagnostic.spans}
        # A message may quote the very words that its excerpt hides.
        hidden = {word for span in shown for word in _words(span.text) - _words(shown[span].text)}

        def mask(text: str) -> str:
            return _WORD.sub(lambda word: HIDDEN if word[0] in hidden else word[0], self.mask(text))

        return replace(
            diagnostic,
            message=mask(diagnostic.message),
            help=mask(diagnostic.help),
            notes=tuple(map(mask, diagnostic.notes)),
            span=diagnostic.span and shown[diagnostic.span],
            related=tuple(shown[span] for span in diagnostic.related),
        )

    def _mask_span(self, span: Span) -> Span:
        """Keep only the line to show, so that nothing later can reach the rest of the file."""
        line = span.text
        if any(
            map(
                _SECRET_CALL.search, [line, *_parents(span.source.split("\n")[: span.line] or [""])]
            )
        ):
            line = _QUOTED_VALUE.sub(rf"\1{HIDDEN}", line)
        elif _holds_secret(span):
            kept = (
                re.match(r".*?\bop\W.*?\bvalue\W*:\s*", line)
                or _ENV_LINE.match(line)
                or _KEY_PREFIX.match(line)
            )
            line = kept[0] + HIDDEN if kept and line[kept.end() :] else line
        line = self.mask(line)
        if line != span.text:
            span = replace(span, column=min(span.column, line.find(HIDDEN) + 1), width=0)
        return replace(span, label=self.mask(span.label), source="\n" * (span.line - 1) + line)


# One for the process: a value stays secret after the file that held it has changed.
secrets = Secrets()


def is_secret(body: Any) -> bool:
    return bool(dig(body, "kind") == "Secret" and "/" not in str(body.get("apiVersion")))


def _forms(value: str) -> list[str]:
    if len(value.strip()) < _SHORTEST:
        return []
    encoded = base64.b64encode(value.encode(errors="replace")).decode()
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _SHORTEST]
    return [value.strip(), encoded, json.dumps(value.strip())[1:-1], *lines]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text)) - _FIELD_WORDS


def _holds_secret(span: Span) -> bool:
    lines = span.source.split("\n")
    if span.line > len(lines):
        return False
    breaks = [number for number, line in enumerate(lines) if line.startswith("---")]
    start = max((number for number in breaks if number < span.line), default=0)
    end = min((number for number in breaks if number >= span.line), default=len(lines))
    parents = _parents(lines[start : span.line])
    is_kustomization = span.path.stem.lower() == "kustomization"
    if _PATCHES_DATA.search("\n".join(lines[max(start, span.line - 5) : span.line + 3])):
        if any(re.search(r"\bvalue\b", line) for line in [span.text, *parents]):
            return True
    if _ENV_LINE.match(span.text) and ".env" in span.path.name:
        return True
    in_generator = any("secretgenerator" in line.lower() for line in [span.text, *parents])
    if in_generator and "=" in span.text:
        return True
    if any(_VALUE_SECTION.match(line) for line in parents):
        return in_generator or bool(_SECRET_KIND.search("\n".join(lines[start:end])))
    if span.path.suffix == ".py" or _HARMLESS.fullmatch(span.text):
        return False
    # In a broken file a value may have slipped out of its section.
    return not is_kustomization and bool(_SECRET_KIND.search("\n".join(lines[start:end])))


def _parents(lines: list[str]) -> list[str]:
    """The lines that the last one is indented under."""

    def depth(line: str) -> float:
        body = line.lstrip()
        return len(line) - len(body) + 0.5 * body.startswith("- ")

    found, level = [], depth(lines[-1])
    for line in reversed(lines[:-1]):
        if line.strip() and not line.lstrip().startswith("#") and depth(line) < level:
            found.append(line)
            level = depth(line)
    return found
