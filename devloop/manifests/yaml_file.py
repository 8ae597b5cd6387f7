"""A YAML file as it was read: its values, its objects and the place of any field."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, Problem, Span, relative
from devloop.manifests.objects import (
    Document,
    FieldPath,
    Manifest,
    NotAnObject,
    dig,
    first_lines,
    objects_in,
    split,
    values_of,
)
from devloop.manifests.positions import Extent, Positions, positions
from devloop.manifests.reader import YamlError, decode
from devloop.manifests.syntax import explain_syntax

_MERGE_KEY = re.compile(r"""<<["']?[ \t]*:""")
_ALIAS = re.compile(r"\*(?<![^\s\[{,:]\*)[\w-]")
_ANCHOR = re.compile(r"&(?<![^\s\[{,:]&)[\w-]")


class YamlFile:
    """Reading `text`, `values` or `manifests` raises Problem if the file is not what it should be.

    `original` is the user's text where this is a preprocessed copy: places refer to that.
    """

    def __init__(self, path: Path, data: bytes, original: str | None = None) -> None:
        self.path = path
        self.data = data
        self.original = original
        self._positions: dict[int, Positions] = {}

    @cached_property
    def text(self) -> str:
        try:
            return decode(self.data)
        except YamlError as error:
            source = "" if error.over_limit else self.data.decode(errors="replace")
            raise Problem(explain_syntax(error, self.path, source)) from None

    @cached_property
    def documents(self) -> list[Document]:
        return split(self.text)

    @property
    def values(self) -> list["Place"]:
        # Places lead back here, so keeping them would leave each old file to the cycle collector.
        return [Place(self, index, (), value) for index, value in self._values]

    @cached_property
    def _values(self) -> list[tuple[int, Any]]:
        try:
            return values_of(self.text, self.documents)
        except YamlError as error:
            fault = explain_syntax(error, self.path, self.text)
            span, *related = map(self._in_original, fault.spans)
            raise Problem(replace(fault, span=span, related=tuple(related))) from None

    @property
    def objects(self) -> list["Place"]:
        found = []
        for top in self.values:
            try:
                found += [replace(top, path=p, value=body) for p, body in objects_in(top.value)]
            except NotAnObject as error:
                raise Problem(
                    Diagnostic(
                        "not-an-object",
                        f"a document in {relative(self.path)} is not a Kubernetes object: "
                        + error.problem,
                        top.at(*error.path).span(),
                        help="give it `apiVersion`, `kind` and `metadata.name`, all strings",
                    )
                ) from None
        return found

    @property
    def manifests(self) -> list[Manifest]:
        if not self.objects:
            return []
        return [manifest for document in self.documents for manifest in document.manifests]

    @cached_property
    def may_have_aliases(self) -> bool:
        """A quick test that spares most files a parse."""
        try:
            text = self.text
        except Problem:
            return False
        return bool(_MERGE_KEY.search(text) or (_ANCHOR.search(text) and _ALIAS.search(text)))

    def matching(self, pattern: str) -> Iterator["Place"]:
        """The documents, or a List's items, whose text matches. Broken ones are passed over."""
        with contextlib.suppress(Problem):
            if not re.search(pattern, self.text):
                return
            for index, document in enumerate(self.documents):
                with contextlib.suppress(YamlError):
                    for value in document.values if re.search(pattern, document.text) else []:
                        top = Place(self, index, (), value)
                        is_list = str(dig(value, "kind")).endswith("List")
                        yield from top.select("items.*") if is_list else [top]

    def of_kind(self, kind: str) -> Iterator["Place"]:
        found = self.matching(rf"""kind["']?\s*:\s*["']?{re.escape(kind)}\b""")
        return (place for place in found if dig(place.value, "kind") == kind)

    def fault(self) -> Diagnostic | None:
        """Why this is not valid YAML, if it is not."""
        try:
            _ = self.values
        except Problem as problem:
            return problem.diagnostic
        return None

    def positions(self, document: int) -> Positions:
        if document not in self._positions:
            self._positions[document] = positions(self.documents[document].text)
        return self._positions[document]

    def span(self, document: int, extent: Extent, label: str = "") -> Span:
        line = self._first_lines[document] + extent.line + 1
        width = extent.end - extent.start if extent.one_line else 0
        return self._in_original(Span(self.path, line, extent.column + 1, width, label, self.text))

    def line_span(self, line: int) -> Span:
        return self._in_original(Span(self.path, line, source=self.text))

    @cached_property
    def _first_lines(self) -> list[int]:
        return first_lines(self.text)

    def _in_original(self, span: Span) -> Span:
        if self.original is None:
            return span
        import difflib

        before, after = self.original.split("\n"), self.text.split("\n")
        for tag, start, end, first, last in difflib.SequenceMatcher(
            None, before, after
        ).get_opcodes():
            if first < span.line <= last:
                line = min(start + span.line - first, max(end, 1))
                moved = replace(span, line=line, source=self.original)
                if tag == "equal":
                    return moved
                return replace(
                    moved, column=1, width=0, label=span.label or "as a preprocess step left it"
                )
        return replace(span, line=len(before), source=self.original)


class UnwrittenFile(YamlFile):
    """A file whose `text` a subclass puts together, and only if it is read."""

    def __init__(self, path: Path) -> None:
        self.path, self.original, self._positions = path, None, {}

    @cached_property
    def data(self) -> bytes:  # type: ignore[override]
        return self.text.encode()


class JoinedFile(UnwrittenFile):
    """A file made of documents that are already known."""

    def __init__(self, path: Path, documents: list[Document]) -> None:
        super().__init__(path)
        self.documents = documents

    @cached_property
    def text(self) -> str:
        return "---\n".join(document.text for document in self.documents)


@dataclass(frozen=True, eq=False)
class Place:
    """A value and where it stands. `value` is None for a field that is not there."""

    file: YamlFile
    document: int
    path: FieldPath
    value: Any

    def at(self, *steps: str | int) -> "Place":
        return Place(self.file, self.document, (*self.path, *steps), dig(self.value, *steps))

    def select(self, pattern: str) -> Iterator["Place"]:
        """The places at `a.*.b`. As in kustomize, keys match in any case."""
        step, _, rest = pattern.partition(".")
        if step == "*":
            keys: list[Any] = list(range(len(self.value))) if isinstance(self.value, list) else []
        else:
            keys = list(self.value) if isinstance(self.value, dict) else []
            keys = [key for key in keys if key.lower() == step.lower()]
        for key in keys:
            yield from self.at(key).select(rest) if rest else [self.at(key)]

    def get(self, pattern: str) -> Any:
        return next((place.value for place in self.select(pattern)), None)

    def nearest(self, body: Any, field: FieldPath) -> "Place":
        """Follow a path in `body`, a rendered form of this value, for as far as it exists here."""
        place = self
        for step in field:
            siblings, body = body, dig(body, step)
            if (name := dig(body, "name")) and isinstance(step, int):
                named = [item for item in place.select("*") if dig(item.value, "name") == name]
                # A name can be repeated, as with a variable that is set twice.
                earlier = sum(dig(item, "name") == name for item in siblings[:step])
                inner = named[min(earlier, len(named) - 1)] if named else None
            else:
                inner = place.at(step)
            if inner is None or inner.value is None:
                break
            place = inner
        return place

    def span(self, label: str = "") -> Span:
        """The value if it is a scalar, else its key; for a missing field, the nearest parent."""
        found = self.file.positions(self.document)
        is_scalar = self.value is not None and not isinstance(self.value, dict | list)
        if is_scalar and self.path in found.values:
            return self.file.span(self.document, found.values[self.path], label)
        return self.key_span(label)

    def key_span(self, label: str = "") -> Span:
        found = self.file.positions(self.document)
        for length in range(len(self.path), -1, -1):
            if extent := found.keys.get(self.path[:length]) or found.values.get(self.path[:length]):
                return self.file.span(self.document, extent, label)
        return self.file.line_span(1)
