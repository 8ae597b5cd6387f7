"""Guessing what a slice must keep to render its objects as the whole tree does.

A wrong guess only costs time: no cut is used before its output has matched the whole build's.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from devloop.manifests.objects import FieldPath, dig, walk
from devloop.render.build import Build
from devloop.render.cache import key_of
from devloop.render.scan.patches import patches_of
from devloop.render.scan.tree import Kustomization
from devloop.render.slices.cost import is_worth_it, milliseconds
from devloop.render.slices.cross_references import sources_of
from devloop.render.slices.layout import Definition, Layout, kinds_and_names

_CRD = "CustomResourceDefinition"
_KIND_WORDS = {"claimname": "persistentvolumeclaim", "volumename": "persistentvolume"}
# A reference to one of these also gives its namespace, which kustomize keeps up to date.
_REFERRED_TO_WITH_NAMESPACE = ("ServiceAccount", "Service")
_OWN_NAMES = {"metadata", "containers", "initContainers", "env", "ports", "volumes", "volumeMounts"}
_VAR_USE = re.compile(rb"\$\(([^()\s]+)\)")


@dataclass(frozen=True)
class Cut:
    # Identifies the cut for as long as its kustomizations stay as they are.
    key: str
    # For each kustomization that is kept, the entries that it loses.
    dropped: Mapping[Path, tuple[FieldPath, ...]]
    inputs: tuple[Path, ...]

    def of(self, whole: Build, contents: Mapping[Path, bytes]) -> Build:
        """The build of this slice, with these contents in place of today's."""
        kept = {folder: whole.tree.kustomizations[folder] for folder in self.dropped}
        states = {path: whole.states[path] for path in self.inputs}
        edits = {path: data for path, data in whole.edits.items() if path in states}
        return replace(
            whole,
            tree=replace(whole.tree, kustomizations=kept, derived={}),
            states=states,
            edits={**edits, **contents},
            dropped=self.dropped,
        )


class Cutter:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._tree = layout, layout.tree
        self._needs: dict[Path, list[Path]] = {}
        self._cuts: dict[frozenset[Path], Cut | None] = {}

    def cuts(self, edited: Iterable[Path]) -> Iterator[Cut]:
        """Slices that hold every use of these files and are worth building, the smallest first."""
        files = frozenset(edited)
        if cut := self._cut(files):
            yield cut
            for surroundings in self._surroundings(files):
                if wider := self._cut(files | surroundings):
                    yield wider

    def _surroundings(self, files: frozenset[Path]) -> Iterator[set[Path]]:
        """The largest small part that each file lies in, then everything. CRDs are left out."""
        layout = self._layout
        nodes = {d.node for kind, found in layout.by_kind.items() if kind != _CRD for d in found}
        nearby: set[Path] = set()
        for path in files:
            parts = ({n for n in nodes if top in layout.above(n)} for top in layout.above(path))
            small = (part for part in parts if self._cost(part) < self._whole_cost / 4)
            nearby |= max(small, key=len, default=set())
        yield nearby
        yield nodes

    def _cost(self, nodes: Iterable[Path]) -> float:
        resources = self._layout.resources
        return milliseconds(resources[node] for node in nodes if node in resources)

    @cached_property
    def _whole_cost(self) -> float:
        return self._cost(self._layout.resources)

    def _cut(self, seeds: frozenset[Path]) -> Cut | None:
        if seeds not in self._cuts:
            kept, queue = set(seeds), list(seeds)
            for node in queue:
                if node not in self._needs:
                    self._needs[node] = list(self._needed_by(node))
                queue += (fresh := set(self._needs[node]) - kept)
                kept |= fresh
            worth_it = is_worth_it(self._cost(kept), self._whole_cost)
            self._cuts[seeds] = self._keeping(kept) if worth_it else None
        return self._cuts[seeds]

    def _keeping(self, nodes: set[Path]) -> Cut:
        dropped: dict[Path, tuple[FieldPath, ...]] = {}
        inputs: list[Path] = []
        digests = []
        for folder, owner in self._tree.kustomizations.items():
            if folder in nodes:
                listed = (r for r in owner.references if r.role == "resource")
                lost = dict.fromkeys(r for r in listed if (r.folder or r.path) not in nodes)
                dropped[folder] = tuple(reference.place.path for reference in lost)
                inputs += [*owner.paths, *(r.path for r in owner.references if r not in lost)]
                digests += [self._tree.states[path].digest for path in owner.paths]
        return Cut(key_of([dropped, *digests]), dropped, tuple(inputs))

    def _needed_by(self, node: Path) -> Iterator[Path]:
        yield from (parent.folder for parent in self._layout.parents[node])
        if owner := self._tree.kustomizations.get(node):
            yield from self._needed_to_build(owner)
        elif file := self._layout.resources.get(node):
            yield from self._var_owners(file.data)
            if any(kind != _CRD for kind, _ in kinds_and_names(file)):
                yield from self._referred_to(node, [top.value for top in file.matching("kind")])

    def _needed_to_build(self, owner: Kustomization) -> Iterator[Path]:
        tree = self._tree
        for reference in owner.references:
            if (included := tree.included(reference)) and reference.role != "resource":
                yield included.folder
                if reference.role == "plugin":
                    yield from (r.folder or r.path for r in tree.references(under=included))
            elif reference.role != "resource":
                yield from self._var_owners(tree.states[reference.path].data or b"")
        wanted = [(source.get("kind"), source.get("name")) for source in sources_of(tree, owner)]
        wanted += [(kind, e.get("name")) for kind, e in owner.generators if e.get("behavior")]
        for patch in patches_of(tree, owner):
            yield from self._referred_to(owner.folder, [top.value for top in patch.documents])
            if not patch.target:
                wanted += [(m.get("kind"), m.get("metadata.name")) for m in patch.merges]
        for kind, name in wanted:
            yield from (found.node for found in self._selected(owner, kind, str(name or "")))

    def _selected(self, owner: Kustomization, kind: Any, name: str) -> list[Definition]:
        layout = self._layout
        pool = layout.by_kind.get(str(kind), []) if kind else layout.by_name.get(name, [])
        # A prefix or suffix may have been added by the time that the name is looked for.
        alike = layout.within(layout.scope(owner), (d for d in pool if not name or d.name in name))
        return [definition for definition in alike if definition.name == name] or alike

    def _referred_to(self, node: Path, values: list[Any]) -> Iterator[Path]:
        """The nearest objects that these values name, where kustomize will change the name."""
        layout = self._layout
        for word, name in set(_references_in(values)):
            named = layout.by_name.get(name, ())
            meant = [d for d in named if d.kind.lower() in _KIND_WORDS.get(word, word)]
            nearest = (layout.within({folder}, meant) for folder in layout.above(node))
            yield from (d.node for d in next(filter(None, nearest), []) if self._is_renamed(d))

    def _is_renamed(self, found: Definition) -> bool:
        fields = ["namePrefix", "nameSuffix", "transformers", "components"]
        fields += ["namespace"] if found.kind in _REFERRED_TO_WITH_NAMESPACE else []
        is_generated = found.node in self._tree.kustomizations
        return is_generated or any(
            k.select(*fields) for k in self._layout.above(found.node).values()
        )

    def _var_owners(self, data: bytes) -> Iterator[Path]:
        for name in _VAR_USE.findall(data) if self._vars else []:
            if folder := self._vars.get(name.decode(errors="replace")):
                yield folder

    @cached_property
    def _vars(self) -> dict[str, Path]:
        owners = self._tree.kustomizations.items()
        return {str(var.value): at for at, owner in owners for var in owner.select("vars.*.name")}


def _references_in(values: list[Any]) -> Iterator[tuple[str, str]]:
    """What looks like a reference: the word that tells its kind, in lower case, and the name."""
    for path, value in walk(values):
        if isinstance(value, str):
            *_, parent, key = ["", "", *(step for step in path if isinstance(step, str))]
            if key.endswith("Name"):
                yield key.lower(), value
            elif key == "name" and parent not in _OWN_NAMES:
                yield str(dig(values, *path[:-1], "kind") or parent).lower(), value
            elif key == "resourceNames":
                yield "configmap secret persistentvolume", value
