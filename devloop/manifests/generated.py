"""Values that a chart makes up anew at each render, such as passwords and certificates.

They are found by rendering twice. A value that is in use already then takes their place.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from devloop.manifests.kinds import has_keys
from devloop.manifests.objects import FieldPath, Manifest, Object, ObjectId, copy, dig, walk

# On a Secret or ConfigMap with such a value, which the files could not bring back.
GENERATED = "devloop/generated"

_PEM_START = "-----BEGIN "
_WORD = rf"(?s:{_PEM_START}.*?-----END [A-Z ]+-----)|[A-Za-z0-9+]+"


class Sighting(NamedTuple):
    """A value as a render has it, recognisable wherever the Devfile has moved it since."""

    kind: str
    key: str
    value: object


@dataclass(frozen=True)
class Twin:
    """What the second render had in its place."""

    value: object
    # Stands for the render: its certificates belong together.
    render: object


@dataclass(frozen=True)
class GeneratedField:
    object: ObjectId
    path: FieldPath
    twin: Twin


def differences(first: Iterable[Manifest], second: Iterable[Manifest]) -> dict[Sighting, Twin]:
    """Between two renders of the same input."""
    found, render = {}, object()
    others = {manifest.id: manifest for manifest in second}
    for manifest in first:
        if (other := others.get(manifest.id)) and other.digest != manifest.digest:
            for path, sighting in _sightings(manifest):
                twin = dig(other.body, *path)
                if type(twin) is type(sighting.value) and twin != sighting.value:
                    found[sighting] = Twin(twin, render)
    return found


def generated_fields(
    manifests: Iterable[Manifest], twins: Mapping[Sighting, Twin]
) -> tuple[GeneratedField, ...]:
    kinds = {sighting.kind for sighting in twins}
    return tuple(
        GeneratedField(manifest.id, path, twins[sighting])
        for manifest in (manifests if kinds else ())
        if manifest.id.kind in kinds
        for path, sighting in _sightings(manifest)
        if sighting in twins
    )


def keep_in_use(
    objects: Mapping[ObjectId, Manifest],
    fields: Iterable[GeneratedField],
    in_use: Mapping[ObjectId, Object],
) -> tuple[dict[ObjectId, Manifest], list[GeneratedField]]:
    """The objects of these fields, with the values in use.

    Also the fields that stay wholly as they are, though the text around their value has changed.
    """
    texts = [_Text(field, objects[field.object].body, in_use.get(field.object)) for field in fields]
    # The Secret decides, so that a password is the same wherever else it is repeated.
    texts.sort(key=lambda text: not text.is_in_secret)
    with_new_certificate = {
        text.field.twin.render
        for text in texts
        if text.is_in_secret and text.is_certificate and text.in_use is None
    }
    for text in texts:
        if text.is_certificate and text.field.twin.render in with_new_certificate:
            text.in_use = text.in_use if text.is_in_secret else None
    known: dict[str, str] = {}
    for in_secrets in (True, False):
        group = [text for text in texts if text.is_in_secret == in_secrets]
        for text in group:
            known = text.words_in_use() | known
        known = {word: word for text in group if text.in_use is None for word in text.words} | known

    bodies: dict[ObjectId, Object] = {}
    outdated = []
    for text in texts:
        key = text.field.object
        if key not in bodies:
            bodies[key] = _marked(key, copy(objects[key].body))
        value = text.filled_in(known)
        if value is None:
            outdated.append(text.field)
        text.write(bodies[key], (text.in_use or "") if value is None else value)
    return {key: Manifest(body) for key, body in bodies.items()}, outdated


class _Text:
    """One field, decoded and cut into fixed text and generated words."""

    def __init__(self, field: GeneratedField, rendered: Object, existing: Object | None) -> None:
        self.field = field
        self.is_in_secret = field.object[:2] == ("", "Secret")
        value = dig(rendered, *field.path)
        self._is_text = isinstance(value, str)
        text = self._decoded(field.path, value)
        self.is_certificate = _PEM_START in text
        # There is one more piece of fixed text than there are words.
        self._fixed, self.words = _cut(text, self._decoded(field.path, field.twin.value))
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


def _sightings(manifest: Manifest) -> Iterator[tuple[FieldPath, Sighting]]:
    for path, value in walk(manifest.body):
        if type(value) in (str, int):
            key = path[-1] if isinstance(path[-1], str) else ""
            yield path, Sighting(manifest.id.kind, key, value)


def _counterpart(rendered: Any, existing: Any, path: FieldPath) -> Any:
    """Items with a name, such as variables, are found by it wherever they stand."""
    for step in path:
        rendered = dig(rendered, step)
        if isinstance(existing, list) and (name := dig(rendered, "name")):
            existing = next((item for item in existing if dig(item, "name") == name), None)
        else:
            existing = dig(existing, step)
    return existing


def _marked(key: ObjectId, body: Object) -> Object:
    annotations = body["metadata"].get("annotations") or {}
    if has_keys(key) and isinstance(annotations, dict):
        body["metadata"]["annotations"] = annotations | {GENERATED: "true"}
    return body
