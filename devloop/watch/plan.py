"""Which folders to watch. Each watch costs a thread, and each folder under it a kernel watch."""

import os
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from devloop.watch.inputs import is_scratch

_MOST_LINKS = 40
_AFTER_SEPARATOR = chr(ord(os.sep) + 1)
# A recursive watch may cover this many unwanted folders for each wanted one.
_WASTE = 4


@dataclass(frozen=True)
class Plan:
    # Real paths at which an event matters, and folders in which any event does.
    names: frozenset[str] = frozenset()
    trees: tuple[str, ...] = ()
    # Each folder to watch, and whether recursively.
    watches: frozenset[tuple[str, bool]] = frozenset()

    def concerns(self, path: str) -> bool:
        return path in self.names or path.startswith(self.trees)


def plan(project: Path, files: Iterable[Path], trees: Iterable[Path]) -> Plan:
    resolver = _Resolver()
    home = resolver.resolve(str(project))
    leaves = {resolver.resolve(str(path)) for path in files}
    roots = {resolver.resolve(str(path)) for path in trees}
    # A link can be re-pointed and a folder replaced, so the way to each file is watched too.
    wanted = {os.path.dirname(path) for path in leaves | roots | resolver.links}
    wanted |= {path for path in roots if os.path.isdir(path)}
    for folder in list(wanted):
        while not os.path.isdir(folder) or folder.startswith(home + os.sep):
            wanted.add(folder := os.path.dirname(folder))
        wanted.add(os.path.dirname(folder) if folder != home else home)
    existing = sorted(filter(os.path.isdir, wanted - {os.sep}))
    return Plan(
        frozenset(resolver.visited),
        tuple(root + os.sep for root in roots),
        frozenset(_cover(existing, home)),
    )


def _cover(wanted: list[str], home: str) -> Iterator[tuple[str, bool]]:
    """`wanted` is sorted, so the folders inside any one of them stand together."""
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
