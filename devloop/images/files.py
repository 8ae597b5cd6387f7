"""The files that images are built from: watching them, and reading them for a build."""

import functools
import hashlib
import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from devloop.diagnostics import Problem
from devloop.images.sync import Snapshot, sync_for
from devloop.model.ignore_rules import Rules, rules_in_file
from devloop.model.images import CustomBuild, Image, SourceTree
from devloop.watch.inputs import Ignore, Inputs, is_scratch
from devloop.watch.patterns import any_of
from devloop.watch.state import State, look
from devloop.watch.writers import is_being_written

# A file that stays open, such as a log, is taken as it is after this long.
_LONGEST_WRITE = 2.0
# Some editors move a file away before they write the new one.
_SECONDS_TO_RETURN = 0.02
_RECENT_FILES = 64


class ImageFiles:
    """The watched files of an image and its bases. Only one thread at a time may look at them."""

    def __init__(self, chain: Sequence[Image], unwatched: Ignore) -> None:
        self._chain, self._unwatched = chain, unwatched
        self._records: list[Inputs] | None = None
        self._waiting_since: dict[Path, float] = {}
        self._recent: list[Path] = []
        self.snapshot: Snapshot | None = None

    @property
    def inputs(self) -> list[Inputs]:
        return self._records or []

    @property
    def is_settled(self) -> bool:
        return not self._waiting_since

    def scan(self) -> None:
        if self._records is None:
            self._records = [r for image in self._chain for r in _record(image, self._unwatched)]
            self.snapshot = _snapshot(self._records)
            states = {path: state for r in self._records for path, state in r.states().items()}
            self._remember(sorted(self.snapshot, key=lambda path: states[path].changed_at))
        else:
            self._take(self._changes(Inputs.changed))

    def glance(self) -> bool:
        """Look only at the synced files that were saved last, and say whether any has changed."""
        changes = self._changes(lambda r: {p for p in self._recent if _has_changed(r, p)})
        if found := any(paths for _, paths in changes):
            self._take(changes)
        return found

    def _changes(self, find: Callable[[Inputs], set[Path]]) -> list[tuple[Inputs, set[Path]]]:
        trees = (tree for image in self._chain for tree in image.trees)
        pairs = zip(self.inputs, trees, strict=False)  # there is no record before the first scan
        return [(record, _still_kept(tree, find(record))) for record, tree in pairs]

    def _take(self, changes: list[tuple[Inputs, set[Path]]]) -> None:
        now, changed = time.monotonic(), {path for _, paths in changes for path in paths}
        self._waiting_since = {path: self._waiting_since.get(path, now) for path in changed}
        if not changed or any(_may_go_on(p, now - at) for p, at in self._waiting_since.items()):
            return
        snapshot = dict(self.snapshot or {})
        for record, paths in changes:
            record.accept(paths)
            for path in paths:
                digest = _digest(record, path, record.in_trees[path])
                if digest and not _is_behind_a_link(record, path):
                    snapshot[path] = digest
                else:
                    snapshot.pop(path, None)
        self.snapshot, self._waiting_since = snapshot, {}
        self._remember(list(changed))

    def _remember(self, saved: list[Path]) -> None:
        steps = self._chain[-1].live_update
        synced = (path for path in reversed(saved) if sync_for(steps, path))
        newest = itertools.islice(synced, _RECENT_FILES)
        self._recent = list(dict.fromkeys([*newest, *self._recent]))[:_RECENT_FILES]


class BuildReading:
    """Unwatched files count here: they trigger no build, but they do end up in the image."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._records = _record(image, is_scratch)
        files = sorted((str(path), digest) for path, digest in _snapshot(self._records).items())
        self._rules = [_rules_now(tree) for tree in image.trees]
        self.digest = hashlib.sha256(repr((files, self._rules)).encode()).hexdigest()

    def entries(self) -> Iterator[Path]:
        for tree, rules in zip(self._image.trees, self._rules, strict=True):
            yield from _entries(tree.root, any_of(_excluded(tree), rules))

    def disturbed(self) -> set[Path]:
        # A command often writes its outputs again, unchanged, among its own deps.
        is_command = isinstance(self._image.build, CustomBuild)
        return {p for r in self._records for p in (r.changed() if is_command else r.disturbed())}


def _record(image: Image, unwatched: Ignore) -> list[Inputs]:
    build = image.build
    # The Dockerfile is read by the load, and its text is part of the image's definition.
    apart = build.outputs_image_ref_to if isinstance(build, CustomBuild) else build.dockerfile_path
    records = []
    for tree in image.trees:
        records.append(record := Inputs())
        record.add_tree(tree.root, any_of(unwatched, _excluded(tree), lambda p, _: p == apart))
    return records


def _excluded(tree: SourceTree) -> Ignore:
    return functools.cache(tree.leaves_out)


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


def _still_kept(tree: SourceTree, paths: set[Path]) -> set[Path]:
    rules = _rules_now(tree) if paths else Rules()
    return {path for path in paths if not rules(path, False)}


def _snapshot(records: Sequence[Inputs]) -> Snapshot:
    return {
        path: digest
        for record in records
        for path, state in record.states().items()
        if (digest := _digest(record, path, state))
    }


def _digest(record: Inputs, path: Path, state: State) -> str | None:
    if state.kind in ("file", "unreadable"):
        return state.digest
    is_link = path not in record.trees and os.path.islink(path)
    return f"link {os.path.realpath(path)}" if is_link else None


def _is_behind_a_link(record: Inputs, path: Path) -> bool:
    """A link has taken a folder's place, so the path now leads to some other file."""
    folders = itertools.takewhile(lambda folder: folder not in record.trees, path.parents)
    return path not in record.trees and any(map(os.path.islink, folders))


def _has_changed(record: Inputs, path: Path) -> bool:
    known = record.in_trees.get(path)
    return known is not None and look(path, known, keep=False).digest != known.digest


def _may_go_on(path: Path, waited: float) -> bool:
    state = look(path, keep=False)
    if state.kind == "absent":
        return waited < _SECONDS_TO_RETURN
    is_file = state.kind == "file"
    return is_file and waited < _LONGEST_WRITE and is_being_written(path, state.changed_at)


def _entries(folder: Path, excluded: Ignore) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        if not excluded(path, is_folder):
            inside = list(_entries(path, excluded)) if is_folder else []
            # An excluded folder is searched if a later rule may keep something in it.
            if inside or not excluded(path, False):
                yield from (path, *inside)
