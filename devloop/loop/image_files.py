"""The files that images are built from: watching them, and reading them for a build."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from devloop.images.sync import Snapshot
from devloop.model.images import CustomBuild, Image, Tree
from devloop.watch.inputs import Ignore, Inputs, is_scratch
from devloop.watch.patterns import any_of, ignoring
from devloop.watch.state import look
from devloop.watch.writers import is_being_written

# A file that stays open, such as a log, is taken as it is after this long.
_LONGEST_WRITE = 2.0
# Some editors move a file away before they write the new one.
_SECONDS_TO_RETURN = 0.02


class ImageFiles:
    """The watched files of an image and its bases. `scan` blocks, and runs in one thread at a time."""

    def __init__(self, chain: Sequence[Image], unwatched: Ignore) -> None:
        self._chain, self._unwatched = chain, unwatched
        self._records: list[Inputs] | None = None
        self._waiting_since: dict[Path, float] = {}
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
            return
        changes = [(record, record.changed()) for record in self._records]
        now, changed = time.monotonic(), {path for _, paths in changes for path in paths}
        self._waiting_since = {path: self._waiting_since.get(path, now) for path in changed}
        if changed and not any(_may_go_on(p, now - at) for p, at in self._waiting_since.items()):
            for record, paths in changes:
                record.accept(paths)
            self._waiting_since = {}
            self.snapshot = _snapshot(self._records)


class BuildReading:
    """Unwatched files count here: they trigger no build, but they do end up in the image."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._records = _record(image, is_scratch)
        files = sorted((str(path), digest) for path, digest in _snapshot(self._records).items())
        self.digest = hashlib.sha256(repr(files).encode()).hexdigest()

    def entries(self) -> Iterator[Path]:
        for tree in self._image.trees:
            yield from _entries(tree.root, _excluded(tree))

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


def _excluded(tree: Tree) -> Ignore:
    return any_of(*(ignoring(tree.root, lines) for lines in tree.ignores if lines))


def _snapshot(records: Sequence[Inputs]) -> Snapshot:
    found = {}
    for record in records:
        for path, state in record.states().items():
            if state.kind in ("file", "unreadable"):
                found[path] = state.digest
            elif path not in record.trees and os.path.islink(path):
                found[path] = f"link {os.path.realpath(path)}"
    return found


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
