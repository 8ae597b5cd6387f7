"""The result of a scan: the kustomizations of one build and the files that they name."""

import functools
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from devloop.diagnostics import Diagnostic
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.scan.schema import Field, Role
from devloop.watch.state import State

T = TypeVar("T")

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_files: weakref.WeakKeyDictionary[State, YamlFile] = weakref.WeakKeyDictionary()


def yaml_file(path: Path, state: State) -> YamlFile:
    """The same instance for as long as the file is unchanged, so nothing is parsed twice."""
    if (file := _files.get(state)) is None:
        file = _files[state] = YamlFile(path, state.data or b"")
    return file


@dataclass(frozen=True, eq=False)
class Reference:
    """An entry that names a file or folder. For a URL, `path` is the local copy."""

    place: Place
    role: Role
    written: str
    path: Path
    # The real path of the folder, where it names one.
    folder: Path | None = None
    is_url: bool = False

    @property
    def field(self) -> str:
        return str(self.place.path[0])


@dataclass(eq=False)
class Kustomization:
    folder: Path
    # Of the three names, those that exist. Kustomize wants exactly one.
    paths: list[Path]
    # None if there is no file, or it is empty or broken.
    top: Place | None = None
    references: list[Reference] = field(default_factory=list)
    versioned: list[tuple[Place, Field]] = field(default_factory=list)
    # Each with the field that it stands under.
    unknown: list[tuple[Place, Field]] = field(default_factory=list)
    # Configurations of generators and transformers, inline ones included.
    plugins: list[Place] = field(default_factory=list)
    is_remote: bool = False
    _selected: dict[str, list[Place]] = field(default_factory=dict)

    def select(self, *patterns: str) -> list[Place]:
        found = []
        for pattern in patterns:
            if pattern not in self._selected:
                self._selected[pattern] = list(self.top.select(pattern)) if self.top else []
            found += self._selected[pattern]
        return found

    def get(self, pattern: str) -> object:
        return self.top.get(pattern) if self.top else None

    @property
    def generators(self) -> list[tuple[str, Place]]:
        return [
            (kind, place)
            for kind in ("ConfigMap", "Secret")
            for place in self.select(f"{kind}Generator.*")
        ]


@dataclass(eq=False)
class Tree:
    root: Path
    # By real path, each before those that it includes.
    kustomizations: dict[Path, Kustomization] = field(default_factory=dict)
    states: dict[Path, State] = field(default_factory=dict)
    # The YAML files, as kustomize will get them.
    files: dict[Path, YamlFile] = field(default_factory=dict)
    # Files whose content decides what else is read.
    structural: set[Path] = field(default_factory=set)
    # Read in ways that a scan cannot follow: charts, and whatever lies near a plugin.
    opaque: set[Path] = field(default_factory=set)
    remote_files: set[Path] = field(default_factory=set)
    has_urls: bool = False
    # Helm or a plugin.
    runs_programs: bool = False
    runs_plugins: bool = False
    # What the charts' dependencies are packed from.
    needs_packing: set[Path] = field(default_factory=set)
    # The output depends on more than `states`.
    unkeyed: bool = False
    notes: list[Diagnostic] = field(default_factory=list)
    # What `despite_resources` has worked out.
    derived: dict[object, Any] = field(default_factory=dict)

    @property
    def top(self) -> Kustomization:
        return self.kustomizations[self.root]

    def below(self, start: Kustomization) -> list[Kustomization]:
        """`start` and all that it includes."""
        found = {start.folder: start}
        queue = [start]
        for kustomization in queue:
            for reference in kustomization.references:
                if (child := self.included(reference)) and child.folder not in found:
                    found[child.folder] = child
                    queue.append(child)
        return queue

    def included(self, reference: Reference) -> Kustomization | None:
        return self.kustomizations.get(reference.folder) if reference.folder else None

    def select(self, *patterns: str) -> list[Place]:
        return [place for k in self.kustomizations.values() for place in k.select(*patterns)]

    def references(self, *roles: Role, under: Kustomization | None = None) -> Iterator[Reference]:
        for kustomization in self.below(under) if under else self.kustomizations.values():
            yield from (r for r in kustomization.references if not roles or r.role in roles)

    def read(self, *roles: Role, under: Kustomization | None = None) -> list[YamlFile]:
        paths = dict.fromkeys(r.path for r in self.references(*roles, under=under))
        return [self.files[path] for path in paths if path in self.files]

    def objects(self, kind: str, under: Kustomization | None = None) -> list[Place]:
        return [place for f in self.read("resource", under=under) for place in f.of_kind(kind)]


def despite_resources(derive: Callable[[Tree], T]) -> Callable[[Tree], T]:
    """Remember an answer that no resource file's content bears on, until another file changes."""

    @functools.wraps(derive)
    def remembering(tree: Tree) -> T:
        if derive not in tree.derived:
            tree.derived[derive] = derive(tree)
        answer: T = tree.derived[derive]
        return answer

    return remembering


@despite_resources
def settings_files(tree: Tree) -> set[Path]:
    """The files that kustomize reads as anything other than a resource."""
    return tree.structural | {r.path for r in tree.references() if r.role != "resource"}
