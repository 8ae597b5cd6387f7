"""The patches of a tree, and a close guess at the objects that each one reaches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from devloop.diagnostics import Span
from devloop.manifests.objects import dig
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.scan.scanner import is_inline
from devloop.render.scan.tree import Kustomization, Tree

_FIELDS = ("patches.*", "patchesStrategicMerge.*", "patchesJson6902.*")

_BUILTINS = {"PatchTransformer": "patches", "PatchJson6902Transformer": "patchesjson6902"}


class _InlineFile(YamlFile):
    """A patch written inside a kustomization. Its places lead to that file's lines."""

    def __init__(self, host: Place) -> None:
        super().__init__(host.file.path, str(host.value).encode())
        self._host = host

    def _in_original(self, span: Span) -> Span:
        start = self._host.span()
        if not start.text[start.column - 1 :].startswith("|"):
            return start
        line = Span(start.path, start.line + span.line, source=start.source)
        column = span.column + len(line.text) - len(span.text)
        return Span(line.path, line.line, column, span.width, span.label, line.source)


@dataclass(frozen=True)
class Patch:
    owner: Kustomization
    entry: Place
    file: YamlFile

    @property
    def field(self) -> str:
        """The kustomization's field, or the one that a builtin's configuration stands for."""
        is_builtin = self.entry.get("apiVersion") == "builtin"
        return (
            _BUILTINS.get(self.entry.get("kind"), "")
            if is_builtin
            else str(self.entry.path[0]).lower()
        )

    @property
    def target(self) -> Place | None:
        return next(self.entry.select("target"), None)

    @property
    def documents(self) -> list[Place]:
        return list(self.file.matching(r"\S"))

    @property
    def merges(self) -> list[Place]:
        return [document for document in self.documents if isinstance(document.value, dict)]

    @property
    def operations(self) -> list[Place]:
        return [item for document in self.documents for item in document.select("*")]

    def reaches(self, body: Any) -> bool:
        if self.target:
            return selects(self.target.value, body)
        return any(
            dig(merge.value, "kind") == dig(body, "kind")
            and dig(merge.value, "metadata", "name") == dig(body, "metadata", "name")
            for merge in self.merges
        )


def patches_of(tree: Tree, owner: Kustomization) -> Iterator[Patch]:
    files = {r.place.path: tree.files.get(r.path) for r in owner.references if r.role == "patch"}
    builtin = [
        p
        for p in owner.plugins
        if p.get("apiVersion") == "builtin" and str(p.get("kind")).startswith("Patch")
    ]
    for entry in [*owner.select(*_FIELDS), *builtin]:
        for text in [entry, *entry.select("path"), *entry.select("patch")]:
            if not isinstance(text.value, str):
                continue
            is_text = str(text.path[-1]).lower() == "patch" or is_inline(text.value)
            inline = is_text and text.path not in files
            if file := _InlineFile(text) if inline else files.get(text.path):
                yield Patch(owner, entry, file)


def patches(tree: Tree) -> Iterator[Patch]:
    for owner in tree.kustomizations.values():
        yield from patches_of(tree, owner)


def selects(selector: Any, body: Any) -> bool:
    """By kind, name and simple labels as they are written; earlier renames are not followed."""
    if not isinstance(selector, dict):
        return False
    wanted = {key.lower(): str(value) for key, value in selector.items() if value}
    actual = {"kind": dig(body, "kind"), "name": dig(body, "metadata", "name")}
    try:
        if not all(re.fullmatch(wanted.get(key, ".*"), str(actual[key])) for key in actual):
            return False
    except re.error:
        return False
    for key, field in (("labelselector", "labels"), ("annotationselector", "annotations")):
        for name, value in re.findall(r"([\w./-]+)==?([\w.-]+)", wanted.get(key, "")):
            if dig(body, "metadata", field, name) != value:
                return False
    return True
