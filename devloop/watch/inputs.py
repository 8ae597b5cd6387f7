"""The record of what some work has read, and what of that has changed since."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from devloop.watch.state import State, look

# Asked about a path and whether it is a folder. A folder that it ignores is not searched.
Ignore = Callable[[Path, bool], bool]

_SCRATCH = re.compile(
    r"\.git|__pycache__|\.DS_Store|4913|.*~|\..*\.sw[a-px]|\.#.*|#.*#|.*___jb_\w+___"
    r"|.*\.kate-swp|\.goutputstream-.*|\.devloop-.*\.tmp"
)


def is_scratch(path: Path, is_folder: bool = False) -> bool:
    """What editors, git and Python write beside the user's files."""
    return bool(_SCRATCH.fullmatch(path.name))


def files_under(
    root: Path, ignore: Ignore = is_scratch, on_folder: Callable[[Path], object] | None = None
) -> Iterator[Path]:
    """Links are not followed. `on_folder` is told of each folder that is searched."""
    try:
        entries = sorted(os.scandir(root), key=lambda entry: entry.name)
    except OSError:
        return
    if on_folder:
        on_folder(root)
    for entry in entries:
        path, is_folder = root / entry.name, entry.is_dir(follow_symlinks=False)
        if not ignore(path, is_folder):
            yield from files_under(path, ignore, on_folder) if is_folder else [path]


class Inputs:
    """What one piece of work has read, as it was then. One thread records while another looks."""

    def __init__(self) -> None:
        self.files: dict[Path, State] = {}
        self.trees: dict[Path, Ignore] = {}
        # Files that count only because they lie in one of the trees.
        self.in_trees: dict[Path, State] = {}
        # The folders of the trees, each with what is known to be directly in it.
        self.folders: dict[Path, set[Path]] = {}
        # Those of `in_trees` whose content lies elsewhere.
        self.links: set[Path] = set()
        # Programs are too large to hash, and are polled instead of watched.
        self.programs: dict[Path, object] = {}
        self.listings: dict[Path, tuple[Ignore, set[Path]]] = {}
        self._touched: set[Path] = set()
        # The roots of the trees that come from an earlier record, which the watch has kept up.
        self.inherited: set[Path] = set()

    def add(self, path: Path, known: State | None = None) -> State:
        """The first look counts: a later change must show, even if the work reads the file again."""
        state = look(path, known)
        self.files.setdefault(path, state)
        return state

    def presume(self, states: dict[Path, State]) -> None:
        """Record earlier looks. One that is outdated shows as a change."""
        self.files = states | self.files

    def add_tree(self, root: Path, ignore: Ignore = is_scratch) -> None:
        if root not in self.inherited:
            for path in (root, *files_under(root, ignore, self._note_folder)):
                if path not in self.in_trees:
                    self._note_in_tree(path)
        self.trees[root] = ignore

    def copy_of_tree(self, root: Path, ignore: Ignore) -> "Inputs":
        """Of a record that holds just that tree, without a look at the disk."""
        copy = Inputs()
        copy._copy_trees_of(self)
        copy.trees[root] = ignore
        return copy

    def inherit_trees(self, earlier: "Inputs", changed: set[Path]) -> None:
        """Before the same work runs again for `changed`, so that it need not search its trees.

        Only if no file that it has read is among them, since those decide what is ignored.
        """
        if changed and changed.isdisjoint(earlier.files):
            self._copy_trees_of(earlier)
            self.inherited = set(self.trees)
            self.accept(self.changed(changed))

    def add_linked_tree(self, root: Path, ignore: Ignore = is_scratch) -> None:
        """And each folder that a link in it leads to."""
        if root not in self.trees:
            self.add_tree(root, ignore)
            for path in list(self.links):
                if self.in_trees[path].kind == "folder" and path.is_relative_to(root):
                    self.add_linked_tree(path.resolve(), ignore)

    def add_listing(self, folder: Path, ignore: Ignore = is_scratch) -> None:
        """Only the names directly in the folder count."""
        self.listings.setdefault(folder, (ignore, _names_in(folder, ignore)))

    def add_programs(self, paths: Iterable[Path]) -> None:
        self.programs.update({path: _program_state(path) for path in paths})

    def changed(self, among: set[Path] | None = None, *, trees: bool = True) -> set[Path]:
        """With `among`, only those paths and what lies in them are looked at."""
        found = self._differing(self.files, among, keep=True)
        for path, state in list(self.programs.items()):
            if (among is None or path in among) and _program_state(path) != state:
                found.add(path)
        for folder, (ignore, names) in list(self.listings.items()):
            if among is None or any(path.parent == folder for path in among):
                found |= names ^ _names_in(folder, ignore)
        if trees and self.trees:
            found |= self._changed_in_trees(among)
        return found

    def disturbed(self) -> set[Path]:
        """Changed, or written with the same content: a reader may have seen it half-written."""
        return self.changed() | self._touched

    def accept(self, paths: Iterable[Path]) -> None:
        """Take these paths as they are now."""
        for path in paths:
            self._touched.discard(path)
            if path in self.files:
                self.files[path] = look(path)
            if listing := self.listings.get(path.parent):
                self.listings[path.parent] = (listing[0], _names_in(path.parent, listing[0]))
            if path in self.in_trees or any(path.is_relative_to(root) for root in self.trees):
                self._note_in_tree(path)

    def holds(self, real: Path) -> bool:
        """Whether this real path was read, under any name."""
        return real in self.files or any(
            (path.name == real.name or state.digest.endswith(str(real))) and path.resolve() == real
            for path, state in list(self.files.items())
        )

    def existed(self, path: Path) -> bool:
        state = self.files.get(path) or self.in_trees.get(path)
        return state is not None and state.kind != "absent"

    def states(self) -> dict[Path, State]:
        return self.in_trees | self.files

    def _copy_trees_of(self, other: "Inputs") -> None:
        self.trees, self.links = other.trees.copy(), other.links.copy()
        self.in_trees = other.in_trees.copy()
        self.folders = {folder: inside.copy() for folder, inside in other.folders.copy().items()}

    def _note_folder(self, folder: Path) -> None:
        self.folders.setdefault(folder, set())
        if (siblings := self.folders.get(folder.parent)) is not None and folder != folder.parent:
            siblings.add(folder)

    def _note_in_tree(self, path: Path) -> None:
        self.in_trees[path] = look(path, keep=False)
        if (siblings := self.folders.get(path.parent)) is not None:
            siblings.add(path)
        if os.path.islink(path):
            self.links.add(path)

    def _changed_in_trees(self, among: set[Path] | None) -> set[Path]:
        known = None if among is None else {inner for path in among for inner in self._within(path)}
        found = self._differing(self.in_trees, known, keep=False)
        for root, ignore in list(self.trees.items()):
            for start in [root] if among is None else among:
                present = self._present(root, ignore, start)
                found.update(path for path in present if path not in self.in_trees)
        return found

    def _within(self, path: Path) -> Iterator[Path]:
        """The path, and all that is known below it."""
        yield path
        for child in list(self.folders.get(path, ())):
            yield from self._within(child)

    def _present(self, root: Path, ignore: Ignore, start: Path) -> Iterable[Path]:
        """The files of a tree that are at or below `start` now."""
        if start == root:
            return files_under(root, ignore, self._note_folder)
        if not start.is_relative_to(root):
            return ()
        above = itertools.takewhile(root.__ne__, start.parents)
        if any(ignore(folder, True) or folder.is_symlink() for folder in above):
            return ()
        is_folder = os.path.isdir(start) and not os.path.islink(start)
        if ignore(start, is_folder) or not os.path.lexists(start):
            return ()
        for folder in reversed(start.parents):
            if folder.is_relative_to(root):
                self._note_folder(folder)
        return files_under(start, ignore, self._note_folder) if is_folder else [start]

    def _differing(
        self, states: dict[Path, State], among: set[Path] | None, keep: bool
    ) -> set[Path]:
        found = set()
        some = [(path, states[path]) for path in among or () if path in states]
        for path, known in states.copy().items() if among is None else some:
            state = look(path, known, keep=keep)
            # Another thread may have accepted the path meanwhile.
            if state is known or states[path] is not known:
                continue
            if state.digest == known.digest:
                states[path] = state
                self._touched.add(path)
            else:
                found.add(path)
        return found


def _names_in(folder: Path, ignore: Ignore) -> set[Path]:
    return {path for path in folder.glob("*") if not ignore(path, False)}


def _program_state(path: Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)
