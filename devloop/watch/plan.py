"""From the paths that were read to the real ones at which events arrive, and the folders to watch.

Each watch costs a thread, and each folder under it a kernel watch.
"""

import os
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from devloop.watch.inputs import Inputs, is_scratch

# A folder, and whether it is watched recursively.
Watch = tuple[str, bool]

_MOST_LINKS = 40
_AFTER_SEPARATOR = chr(ord(os.sep) + 1)
# A recursive watch may cover this many unwanted folders for each wanted one.
_WASTE = 4


@dataclass(frozen=True)
class Paths:
    """What some work has read, under the names by which it read it."""

    files: frozenset[Path] = frozenset()
    trees: frozenset[Path] = frozenset()
    # Those in which any name may matter: every folder of a tree, and each that was listed.
    folders: frozenset[Path] = frozenset()

    @classmethod
    def of(cls, records: Iterable[Inputs]) -> "Paths":
        files: set[Path] = set()
        trees: set[Path] = set()
        folders: set[Path] = set()
        for record in records:
            files.update(list(record.files), list(record.links))
            trees.update(list(record.trees))
            folders.update(list(record.folders), list(record.listings))
        return cls(frozenset(files), frozenset(trees), frozenset(folders))

    def not_in(self, other: "Paths") -> set[Path]:
        """Without the folders that lie in another of them."""
        folders = self.folders - other.folders
        outermost = {folder for folder in folders if folder.parent not in folders}
        return {*(self.files - other.files), *(self.trees - other.trees), *outermost}


@dataclass(frozen=True)
class Plan:
    paths: Paths = field(default_factory=Paths)
    # By real path, the names under which a file or a folder was read.
    files: dict[str, list[Path]] = field(default_factory=dict)
    folders: dict[str, list[Path]] = field(default_factory=dict)
    # The folders and links on the way to those. An event at one may have changed anything.
    waypoints: frozenset[str] = frozenset()
    to_watch: frozenset[str] = frozenset()

    def names_of(self, real: str) -> list[Path]:
        """The paths that an event at this real one may have changed."""
        found = list(self.files.get(real, ()))
        # The event may come from a folder that is newer than this plan.
        folder, below = os.path.split(real)
        while folder not in self.folders and folder != os.sep:
            folder, below = os.path.split(folder)
        return found + [name / below for name in self.folders.get(folder, ())]


def plan(project: Path, paths: Paths) -> Plan:
    resolver = _Resolver()
    home = resolver.resolve(str(project))
    files = resolver.by_real_path(paths.files | paths.trees)
    waypoints = resolver.links | {os.path.dirname(path) for path in resolver.visited}
    folders = resolver.by_real_path(paths.folders)
    # A link can be re-pointed and a folder replaced, so the way to each file is watched too.
    wanted = {os.path.dirname(path) for path in (*files, *resolver.links)}
    for folder in list(wanted):
        while not os.path.isdir(folder) or folder.startswith(home + os.sep):
            wanted.add(folder := os.path.dirname(folder))
        wanted.add(os.path.dirname(folder) if folder != home else home)
    to_watch = frozenset(filter(os.path.isdir, {*wanted, *folders} - {os.sep}))
    return Plan(paths, files, folders, frozenset(waypoints), to_watch)


def replan(project: Path, old: Plan, paths: Paths, reshaped: set[str]) -> Plan:
    """Folders have come or gone at `reshaped`. If they are plain ones, the rest of the plan holds."""
    if paths == old.paths and not reshaped:
        return old
    is_plain = not any(
        real == os.sep or real in old.waypoints or real in old.files or os.path.islink(real)
        for real in reshaped
    )
    is_same_work = (paths.files, paths.trees) == (old.paths.files, old.paths.trees)
    if not (is_plain and is_same_work and paths.folders >= old.paths.folders):
        return plan(project, paths)
    new = _Resolver().by_real_path(paths.folders - old.paths.folders)
    folders = old.folders | {real: old.folders.get(real, []) + new[real] for real in new}
    inside = tuple(real + os.sep for real in reshaped)
    affected = {real for real in folders if (real + os.sep).startswith(inside)}.union(new)
    to_watch = (old.to_watch - affected).union(filter(os.path.isdir, affected - {os.sep}))
    return replace(old, paths=paths, folders=folders, to_watch=to_watch)


def cover(project: Path, folders: Iterable[str]) -> Iterator[Watch]:
    """Few watches that see all these real folders."""
    # Sorted, so that the folders inside any one of them stand together.
    wanted, home = sorted(folders), os.path.realpath(project)
    covered: set[str] = set()
    for folder in wanted:
        if folder in covered:
            continue
        start, end = (bisect_left(wanted, folder + sign) for sign in (os.sep, _AFTER_SEPARATOR))
        inside = end - start
        # FSEvents is recursive whatever is asked for, at no cost for each folder.
        free = sys.platform == "darwin" and (folder + os.sep).startswith(home + os.sep)
        recursive = free or (inside > 0 and _has_few_folders(folder, inside * _WASTE))
        if recursive:
            covered.update(wanted[start:end])
        yield folder, recursive


def _has_few_folders(root: str, most: int) -> bool:
    for seen, (_, folders, _) in enumerate(os.walk(root)):
        if seen > most or any(is_scratch(Path(name)) for name in folders):
            return False
    return True


class _Resolver:
    """`realpath`, remembering every name on the way."""

    def __init__(self) -> None:
        self.visited: set[str] = set()
        self.links: set[str] = set()
        self._real: dict[str, str] = {os.sep: os.sep}

    def by_real_path(self, paths: Iterable[Path]) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in paths:
            found.setdefault(self.resolve(str(path)), []).append(path)
        return found

    def resolve(self, path: str, depth: int = 0) -> str:
        if path not in self._real:
            parent, name = os.path.split(path)
            real = os.path.normpath(os.path.join(self.resolve(parent, depth), name))
            self.visited.add(real)
            if depth < _MOST_LINKS and (target := _link_target(real)):
                self.links.add(real)
                real = self.resolve(os.path.join(os.path.dirname(real), target), depth + 1)
            self._real[path] = real
        return self._real[path]


def _link_target(path: str) -> str | None:
    try:
        return os.readlink(path)
    except (OSError, ValueError):
        return None
