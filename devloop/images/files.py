"""The files that images are built from, as they are on disk. Everything here may block."""

import functools
import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from devloop.diagnostics import Problem
from devloop.model.ignore_rules import Rules, rules_in_file
from devloop.model.images import CustomBuild, Image, SourceTree
from devloop.watch.inputs import Ignore, Inputs, is_scratch
from devloop.watch.patterns import any_of
from devloop.watch.state import State, look


class TreeRecord:
    """Owns what is known of one tree's files, and which paths a changeable rule has kept out."""

    def __init__(self, tree: SourceTree, apart: Path | None, unwatched: Ignore) -> None:
        self._tree, self._apart = tree, apart
        # Each load brings its own, which cannot be compared with the last.
        self.unwatched = unwatched
        self.inputs = Inputs()
        # With whether each is a folder. Only these need a look when the rules change.
        self._passed_over: dict[Path, bool] = {}

    @classmethod
    def read(cls, tree: SourceTree, apart: Path | None, unwatched: Ignore) -> "TreeRecord":
        record = cls(tree, apart, unwatched)
        record.inputs.add_tree(tree.root, record._ignores)
        return record

    def with_unwatched_files(self) -> "TreeRecord":
        """A copy, for which only those are read."""
        whole = TreeRecord(self._tree, self._apart, is_scratch)
        whole.inputs = self.inputs.copy_of_tree(self._tree.root, whole._ignores)
        whole.inputs.accept(whole.inputs.changed(set(self._passed_over)))
        return whole

    def digests(self) -> Iterator[tuple[Path, str]]:
        for path, state in list(self.inputs.in_trees.items()):
            if path not in self._passed_over and (digest := _digest(self.inputs, path, state)):
                yield path, digest

    def take(self, paths: Iterable[Path]) -> Iterator[tuple[Path, str | None]]:
        """Record those that belong to this tree as they are now. None stands for no file."""
        inputs, rules = self.inputs, _rules_now(self._tree)
        paths = set(paths)
        known = {path for path in paths if path in inputs.in_trees}
        for path in known | inputs.changed(paths - known):
            inputs.accept([path])
            if rules(path, False) or (path != self._tree.root and self.unwatched(path, False)):
                self._passed_over[path] = False
            elif _is_behind_a_link(inputs, path):
                yield path, None
            else:
                self._passed_over.pop(path, None)
                yield path, _digest(inputs, path, inputs.in_trees[path])

    def readmitted(self) -> set[Path]:
        """The paths that were passed over, and that the present rule lets in."""
        found = {
            p for p, is_dir in list(self._passed_over.items()) if not self.unwatched(p, is_dir)
        }
        for path in found:
            self._passed_over.pop(path, None)
        return found

    def _ignores(self, path: Path, is_folder: bool) -> bool:
        if is_scratch(path) or path == self._apart or self._tree.leaves_out(path, is_folder):
            return True
        if is_unwatched := self.unwatched(path, is_folder):
            self._passed_over[path] = is_folder
        return is_unwatched


class BuildReading:
    """An image's files at the start of a build.

    Unwatched files count here: they trigger no build, but they do end up in the image. The rest
    is taken from the `watched` records, and is checked against the disk once, by `disturbed`.
    """

    def __init__(self, image: Image, watched: Mapping[SourceTree, TreeRecord] = {}) -> None:
        self._image = image
        self._records = [
            watched[tree].with_unwatched_files()
            if tree in watched
            else TreeRecord.read(tree, read_apart(image), is_scratch)
            for tree in image.trees
        ]
        files = sorted((str(path), digest) for r in self._records for path, digest in r.digests())
        self._rules = [_rules_now(tree) for tree in image.trees]
        self.digest = hashlib.sha256(repr((files, self._rules)).encode()).hexdigest()

    def entries(self) -> Iterator[Path]:
        for tree, rules in zip(self._image.trees, self._rules, strict=True):
            yield from _entries(tree.root, any_of(tree.leaves_out, rules))

    def disturbed(self) -> set[Path]:
        # A command often writes its outputs again, unchanged, among its own deps.
        find = Inputs.changed if isinstance(self._image.build, CustomBuild) else Inputs.disturbed
        return {path for record in self._records for path in find(record.inputs)}


def read_apart(image: Image) -> Path | None:
    """The Dockerfile is read by the load, and its text is part of the image's definition."""
    build = image.build
    return build.outputs_image_ref_to if isinstance(build, CustomBuild) else build.dockerfile_path


def _rules_now(tree: SourceTree) -> Rules:
    """A new line counts at once, though the reload that brings it may be slow, or may fail."""
    for path in tree.ignore_files:
        if (data := look(path).data) is not None:
            return _parsed(path, data, tree.root)
    return Rules()


@functools.lru_cache
def _parsed(path: Path, data: bytes, root: Path) -> Rules:
    try:
        return rules_in_file(path, data, root, confined=True)
    except Problem:  # which the reload reports
        return Rules()


def _digest(record: Inputs, path: Path, state: State) -> str | None:
    if state.kind in ("file", "unreadable"):
        return state.digest
    is_link = path not in record.trees and os.path.islink(path)
    return f"link {os.path.realpath(path)}" if is_link else None


def _is_behind_a_link(record: Inputs, path: Path) -> bool:
    """A link has taken a folder's place, so the path now leads to some other file."""
    folders = itertools.takewhile(lambda folder: folder not in record.trees, path.parents)
    return path not in record.trees and any(map(os.path.islink, folders))


def _entries(folder: Path, excluded: Ignore) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if not excluded(path, is_folder):
            inside = list(_entries(path, excluded)) if is_folder else []
            # An excluded folder is searched if a later rule may keep something in it.
            if inside or not excluded(path, False):
                yield from (path, *inside)
