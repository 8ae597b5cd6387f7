"""Kubernetes objects: their identity, and reading them with no document parsed twice."""

import hashlib
import re
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ruamel.yaml import events

from devloop.manifests.reader import MAX_DEPTH, YamlError, parse, parse_events
from devloop.manifests.scalars import resolve
from devloop.manifests.writer import dump

Object = dict[str, Any]
FieldPath = tuple[str | int, ...]

_SEPARATOR = re.compile(r"\n(?=---(?:\s|$))")
_NAME_HASH = re.compile(r"-[24-9bcdfghkmt]{10}$")
# Kustomize's output is regular enough to find an identity in without parsing the document.
_TYPE = re.compile(r"apiVersion: ([a-z][\w./-]*)\n(?=\S)(?:.*\n)*?kind: (\w+)\n(?=\S)")
_METADATA = re.compile(r"\nmetadata:\n(?:(?: .*)?\n)+")
_NAMES = re.compile(r"\n  (name|namespace):(?: ([a-z][\w.:-]*)(?=\n(?!\n|   )))?")
# Bare words that kustomize prints, which kubectl reads as strings and other readers do not.
_AMBIGUOUS = re.compile(r"[:-] (?:[=<]<?|[-+.0-9][0-9_.]*[eE][-+]?[0-9]{3,}|[0-9]{20,})\n")
# How each of those ends. Line ends are far fewer than spaces, so this is the quicker search.
_AMBIGUOUS_END = re.compile(r"\n(?<=[=<0-9]\n)(?:(?<=[=<]\n)|(?<=[0-9]{3}\n))")
# Bare words that one YAML version or another reads as a number, a date or a merge.
_MAYBE_TYPED = re.compile(r"[-+]?\.?\d[\d_.:+\-a-fA-FoOxXtTzZ ]*|<<|=")


class ObjectId(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace + '/' if self.namespace else ''}{self.name}"

    @property
    def unhashed(self) -> "ObjectId":
        """Without the suffix that kustomize's generators add."""
        if self.group or self.kind not in ("ConfigMap", "Secret"):
            return self
        return self._replace(name=_NAME_HASH.sub("", self.name))


def identify(body: Object) -> ObjectId:
    return ObjectId(
        str(body.get("apiVersion", "")).rpartition("/")[0],
        str(body.get("kind", "")),
        str(dig(body, "metadata", "namespace") or ""),
        str(dig(body, "metadata", "name") or ""),
    )


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None where any step is missing or of another shape."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def walk(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every value inside `value`, itself included, with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(child, (*path, step))


def copy(value: Any) -> Any:
    """A deep copy in which aliases are no longer shared."""
    if isinstance(value, dict):
        return {key: copy(child) for key, child in value.items()}
    return [copy(child) for child in value] if isinstance(value, list) else value


class Manifest:
    """One object. It is shared between renders, so never modify `body`."""

    def __init__(self, head: Object, *, rendered: str | None = None, whole: bool = True) -> None:
        self.id = identify(head)
        self.api_version: str = head["apiVersion"]
        self._rendered = rendered
        self._body = head if whole else None

    @property
    def body(self) -> Object:
        if self._body is None:
            self._body = parse(self._rendered or "")[0]
        return self._body

    def may_mention(self, word: str) -> bool:
        """False spares parsing an object of kustomize's output."""
        return not self._rendered or word in self._rendered

    @cached_property
    def metadata(self) -> Object:
        block = _METADATA.search(self._rendered or "") if self._body is None else None
        found: Object = (parse(block[0])[0] if block else self.body)["metadata"]
        return found

    @cached_property
    def text(self) -> str:
        text = self._rendered
        if text is None or (_AMBIGUOUS_END.search(text) and _AMBIGUOUS.search(text)):
            return dump(self.body)
        return text

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256((self._rendered or self.text).encode()).hexdigest()[:32]


class NotAnObject(Exception):
    def __init__(self, problem: str, path: FieldPath) -> None:
        self.problem, self.path = problem, path


class Bare(NamedTuple):
    """A scalar that some reader takes for something other than a string."""

    text: str


def _as_spelt(text: str) -> Any:
    stack: list[list[Any]] = [[]]
    for event in parse_events(text):
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise YamlError("it has an anchor or a tag")
        if isinstance(event, events.ScalarEvent):
            value = event.value
            is_bare = event.implicit[0] and (
                _MAYBE_TYPED.fullmatch(value) or not isinstance(resolve(value), str)
            )
            stack[-1].append(Bare(value) if is_bare else value)
        elif isinstance(event, events.CollectionStartEvent):
            stack.append([])
        elif isinstance(event, events.SequenceEndEvent):
            stack[-2].append(stack.pop())
        elif isinstance(event, events.MappingEndEvent):
            items = stack.pop()
            pairs = zip(items[::2], items[1::2], strict=True)
            stack[-1].append({key: value for key, value in pairs if isinstance(key, str)})
            if 2 * len(stack[-1][-1]) != len(items):
                raise YamlError("it has a key that is repeated or is not a string")
        if len(stack) > MAX_DEPTH or len(stack[0]) > 1:
            raise YamlError("it is too deep, or is several documents")
    return stack[0][0] if stack[0] else None


class Document:
    """One document's text. Equal texts share one instance for as long as anything holds it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def values(self) -> list[Any]:
        lines = self.text.split("\n") if self.text.startswith("%") else []
        if lines and all(not line or line[0] in "%#" for line in lines):
            return []  # directives, cut off from their document
        return [value for value in parse(self.text) if value is not None]

    @cached_property
    def spelt(self) -> Any:
        """The value with each scalar a `str` or a `Bare`, so that equal values are so to any reader.

        Raises YamlError for what readers resolve in different ways, such as anchors.
        """
        return _as_spelt(self.text)

    @cached_property
    def manifests(self) -> list[Manifest]:
        return [Manifest(body) for value in self.values for _, body in objects_in(value)]

    @cached_property
    def rendered(self) -> list[Manifest]:
        """The same for kustomize's output, whose text is tidy enough to pass on."""
        if head := _identity_in(self.text):
            return [Manifest(head, rendered=self.text, whole=False)]
        found = [body for value in self.values for _, body in objects_in(value)]
        text = self.text if len(found) == 1 and found[0] is self.values[0] else None
        return [Manifest(body, rendered=text) for body in found]


def _identity_in(rendered: str) -> Object | None:
    """None unless the identity is in plain words and a later parse cannot fail."""
    typed, block = _TYPE.match(rendered), _METADATA.search(rendered)
    if not typed or not block or typed[2].endswith("List"):
        return None
    if "<<:" in rendered or " " * MAX_DEPTH in rendered or "- " * (MAX_DEPTH // 2) in rendered:
        return None
    names = dict(_NAMES.findall(block[0]))
    words = [*typed.groups(), *names.values()]
    if "name" not in names or not all(isinstance(resolve(word), str) for word in words):
        return None
    return {"apiVersion": typed[1], "kind": typed[2], "metadata": names}


_documents: weakref.WeakValueDictionary[str, Document] = weakref.WeakValueDictionary()


def split(text: str) -> list[Document]:
    documents = []
    pieces = _SEPARATOR.split(text)
    for index, piece in enumerate(pieces, 1):
        # A bare separator is left out, so that a document is the same wherever it stands.
        piece = (piece if index == len(pieces) else piece + "\n").removeprefix("---\n")
        documents.append(_documents.get(piece) or _documents.setdefault(piece, Document(piece)))
    return documents


def first_lines(text: str) -> list[int]:
    """How many lines precede each document of `split(text)`."""
    starts, line = [], 0
    for piece in _SEPARATOR.split(text):
        starts.append(line + (piece + "\n").startswith("---\n"))
        line += piece.count("\n") + 1
    return starts


def values_of(text: str, documents: Iterable[Document]) -> list[tuple[int, Any]]:
    """Each value with the index of its document. An error gets its line in the whole text."""
    found = []
    for index, document in enumerate(documents):
        try:
            found += [(index, value) for value in document.values]
        except YamlError as error:
            error.move_down(first_lines(text)[index])
            raise
    return found


def objects_in(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Object]]:
    """The objects of one document, with Lists opened."""
    if not isinstance(value, dict):
        raise NotAnObject("it is not a mapping", path)
    kind = value.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in value:
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
        for index, item in enumerate(value["items"] or []):
            typed = {**implied, **item} if isinstance(item, dict) and kind != "List" else item
            yield from objects_in(typed, (*path, "items", index))
        return
    for field in (("apiVersion",), ("kind",), ("metadata", "name")):
        found = dig(value, *field)
        if not found or not isinstance(found, str):
            fault = "is missing" if found in (None, "") else "is not a string"
            raise NotAnObject(f"`{'.'.join(field)}` {fault}", (*path, *field))
    yield path, value


def join(manifests: Iterable[Manifest]) -> str:
    return "---\n".join(manifest.text for manifest in manifests)
