"""Which kustomization includes what, and where each object is defined.

Names are read by pattern, since parsing a large tree takes longer than building a slice of it.
"""

import re
import weakref
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from devloop.manifests.yaml_file import YamlFile
from devloop.render.scan.tree import Kustomization, Tree

_KIND = re.compile(r"""\nkind: *["']?(\w+)""")
_NAME = re.compile(r"""\nmetadata: *(?:\{.*?\b|(?:(?:#.*)?\n)+( +)(?:.*\n+\1)*?)name: *(.*)""")
_NAME_ITSELF = re.compile(r"""[^\s"',}]+""")

_names: weakref.WeakKeyDictionary[YamlFile, list[tuple[str, str]]] = weakref.WeakKeyDictionary()


class Definition(NamedTuple):
    kind: str
    name: str
    # A resource file, or the folder of the kustomization that generates the object.
    node: Path


def kinds_and_names(file: YamlFile) -> list[tuple[str, str]]:
    if file not in _names:
        found = []
        for text in ("\n" + file.data.decode(errors="replace")).split("\n---"):
            kind, line = _KIND.search(text), _NAME.search(text)
            if kind and line and (name := _NAME_ITSELF.search(line[2])):
                found.append((kind[1], name[0]))
        _names[file] = found
    return _names[file]


class Layout:
    """A node is the path of a resource file, or the folder of a kustomization."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.parents: dict[Path, list[Kustomization]] = defaultdict(list)
        self.by_name: dict[str, list[Definition]] = defaultdict(list)
        self.by_kind: dict[str, list[Definition]] = defaultdict(list)
        self.resources = {file.path: file for file in tree.read("resource")}
        self._above: dict[Path, dict[Path, Kustomization]] = {}
        found = [
            Definition(kind, name, path)
            for path, file in self.resources.items()
            for kind, name in kinds_and_names(file)
        ]
        for owner in tree.kustomizations.values():
            for reference in owner.references:
                if reference.role == "resource" or tree.included(reference):
                    self.parents[reference.folder or reference.path].append(owner)
            for kind, entry in owner.generators:
                found.append(Definition(kind, str(entry.get("name")), owner.folder))
        for definition in found:
            self.by_name[definition.name].append(definition)
            self.by_kind[definition.kind].append(definition)

    def above(self, node: Path) -> dict[Path, Kustomization]:
        """The kustomizations that a node's objects pass through, the nearest first."""
        if node not in self._above:
            own = self.tree.kustomizations.get(node)
            found = {k.folder: k for k in ([own] if own else self.parents[node])}
            queue = list(found)
            for folder in queue:
                fresh = {k.folder: k for k in self.parents[folder] if k.folder not in found}
                found |= fresh
                queue += fresh
            self._above[node] = found
        return self._above[node]

    def scope(self, owner: Kustomization) -> set[Path]:
        """The folders whose objects a kustomization acts on. A component acts on its parents'."""
        found = {owner.folder}
        for parent in self.parents[owner.folder] if owner.get("kind") == "Component" else []:
            found |= self.scope(parent)
        return found

    def within(self, folders: set[Path], definitions: Iterable[Definition]) -> list[Definition]:
        return [d for d in definitions if not folders.isdisjoint(self.above(d.node))]
