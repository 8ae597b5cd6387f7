"""The text of a generated field: which words of it are made up, and what they are in the cluster."""

import base64
import contextlib
import re
from collections.abc import Mapping
from typing import Any

from devloop.manifests.generated.certificates import has_certificate, lacks_names
from devloop.manifests.generated.fields import GeneratedField
from devloop.manifests.objects import FieldPath, Object, dig

_PEM_START = "-----BEGIN "
_WORD = rf"(?s:{_PEM_START}.*?-----END [A-Z ]+-----)|[A-Za-z0-9+]+"


class GeneratedText:
    """One field, decoded and cut into fixed text and generated words."""

    def __init__(self, field: GeneratedField, rendered: Object, existing: Object | None) -> None:
        self.field = field
        self.is_in_secret = field.object[:2] == ("", "Secret")
        value = dig(rendered, *field.path)
        self._is_text = isinstance(value, str)
        self.text, self.twin = (self._decoded(field.path, v) for v in (value, field.twin.value))
        self.is_pem = _PEM_START in self.text
        self.is_certificate = has_certificate(self.text)
        # There is one more piece of fixed text than there are words.
        self._fixed, self.words = _cut(self.text, self.twin)
        self.in_use: str | None = None
        stored = ("data", *field.path[1:]) if field.path[0] == "stringData" else field.path
        for path in (field.path, stored):
            found = _counterpart(rendered, existing, path)
            if found != "" and type(found) is type(value):
                self.in_use = self._decoded(path, found)

    def words_in_use(self) -> dict[str, str]:
        if self.in_use is None:
            return {}
        if match := self._match():
            return dict(zip(self.words, match.groups(), strict=True))
        # The text has been edited, so each word is known by its size and what stands before it.
        found = {}
        for before, word in zip(self._fixed, self.words, strict=False):
            lead = before.rpartition("\n")[2]
            options = re.findall(rf"{re.escape(lead)}({_WORD})", self.in_use) if lead else []
            if len(alike := {option for option in options if len(option) == len(word)}) == 1:
                found[word] = alike.pop()
        return found

    @property
    def lacks_names(self) -> bool:
        """Whether the certificate in use was made for other hosts than the chart now asks for."""
        return bool(self.in_use and lacks_names(self.in_use, self.text, self.twin))

    def encoded_anew(self, known: Mapping[str, str]) -> str | None:
        """For a value such as `user:password` in base64, whose password is known."""
        with contextlib.suppress(ValueError):
            plain = base64.b64decode(self.text, validate=True).decode()
            if (filled := re.sub(_WORD, lambda word: known.get(word[0], word[0]), plain)) != plain:
                return base64.b64encode(filled.encode(errors="surrogateescape")).decode()
        return None

    def filled_in(self, known: Mapping[str, str]) -> str | None:
        if self.is_in_secret and self._match():
            return self.in_use
        if not all(word in known for word in self.words):
            return None
        words = [*(known[word] for word in self.words), ""]
        return "".join(fixed + word for fixed, word in zip(self._fixed, words, strict=True))

    def write(self, body: Object, text: str) -> None:
        value: object = text if self._is_text else int(text)
        if self._is_encoded(self.field.path):
            value = base64.b64encode(text.encode(errors="surrogateescape")).decode()
        dig(body, *self.field.path[:-1])[self.field.path[-1]] = value

    def _match(self) -> re.Match[str] | None:
        if self.in_use is None:
            return None
        # A generated word has no line break, unless it is the whole value or a certificate.
        word = "(?s:(.+))" if not any(self._fixed) else rf"((?s:{_PEM_START}.+?)|.+?)"
        return re.fullmatch(word.join(map(re.escape, self._fixed)), self.in_use)

    def _is_encoded(self, path: FieldPath) -> bool:
        in_data = self.is_in_secret and path[0] == "data"
        is_bytes = in_data or path[0] == "binaryData" or path[-1] == "caBundle"
        return is_bytes and self._is_text

    def _decoded(self, path: FieldPath, value: Any) -> str:
        try:
            data = base64.b64decode(value) if self._is_encoded(path) else None
        except ValueError:
            data = None  # the server will say what is wrong with it
        return str(value) if data is None else data.decode(errors="surrogateescape")


def _cut(text: str, twin: str) -> tuple[list[str], list[str]]:
    """The fixed text, and the words between it that differ."""
    pieces, others = (re.split(f"({_WORD})", each) for each in (text, twin))
    if pieces[::2] != others[::2]:
        return _cut_by_lines(text, twin)
    fixed, words = [""], []
    for piece, other in zip(pieces, others, strict=True):
        if piece == other:
            fixed[-1] += piece
        else:
            words.append(piece)
            fixed.append("")
    return fixed, words


def _cut_by_lines(text: str, twin: str) -> tuple[list[str], list[str]]:
    """What is generated has punctuation of its own, so all the lines that differ are one word."""
    lines, others = text.splitlines(keepends=True), twin.splitlines(keepends=True)
    if len(lines) != len(others):
        return ["", ""], [text]
    fixed, words = [""], []
    for line, other in zip(lines, others, strict=True):
        if line == other:
            fixed[-1] += line
        else:
            words.append(line.removesuffix("\n"))
            fixed.append("\n" * line.endswith("\n"))
    return fixed, words


def _counterpart(rendered: Any, existing: Any, path: FieldPath) -> Any:
    """Items with a name, such as variables, are found by it wherever they stand."""
    for step in path:
        rendered = dig(rendered, step)
        if isinstance(existing, list) and (name := dig(rendered, "name")):
            existing = next((item for item in existing if dig(item, "name") == name), None)
        else:
            existing = dig(existing, step)
    return existing
