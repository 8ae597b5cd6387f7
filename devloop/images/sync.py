"""What a set of changed files means for a container."""

import io
import os
import posixpath
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics import relative
from devloop.images.archive import write_archive
from devloop.model.images import LiveUpdate, Run, Sync


@dataclass(frozen=True)
class Transfer:
    removed: list[str]
    archive: bytes


def why_not_synced(steps: LiveUpdate, changed: Iterable[Path]) -> str | None:
    for path in sorted(changed):
        if _within(path, steps.fall_back_on):
            return f"{relative(path)} is in fall_back_on()"
        if not any(path.is_relative_to(sync.local) for sync in steps.syncs):
            return f"no sync() covers {relative(path)}"
        if not sync_for(steps, path):
            return f"{relative(path)} is ignored, so it is not synced"
    return None


def sync_for(steps: LiveUpdate, path: Path) -> Sync | None:
    covering = (sync for sync in steps.syncs if path.is_relative_to(sync.local))
    return next((sync for sync in covering if not _is_ignored(steps, sync, path)), None)


def _is_ignored(steps: LiveUpdate, sync: Sync, path: Path) -> bool:
    """A sync that names nothing of a tree is meant for the files of a base image or another dep."""
    return any(
        tree.leaves_out(path, False) and not tree.leaves_out(sync.local, True)
        for tree in steps.trees
    )


def runs_for(steps: LiveUpdate, changed: set[Path]) -> list[Run]:
    return [
        run
        for run in steps.runs
        if not run.triggers or any(_within(path, run.triggers) for path in changed)
    ]


def transfer_of(steps: LiveUpdate, changed: Iterable[Path], files: Container[Path]) -> Transfer:
    """From the files as they are now. Only those of `files` are ever read."""
    removed, copied = set(), []
    for path in sorted(changed):
        if sync := sync_for(steps, path):
            gone = _outermost_gone(path, sync.local)
            if gone or path not in files:
                removed.add(remote_path(sync, gone or path))
            else:
                copied.append((path, remote_path(sync, path).lstrip("/")))
    archive = io.BytesIO()
    if copied:
        write_archive(archive, copied)
    return Transfer(sorted(removed), archive.getvalue())


def _outermost_gone(path: Path, root: Path) -> Path | None:
    """The file, or the folder below `root` that went with it. None if the file is there."""
    for parent in reversed(path.parents):
        if parent != root and parent.is_relative_to(root) and not _is_folder(parent):
            return parent
    return path if _is_folder(path) or not os.path.lexists(path) else None


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def remote_path(sync: Sync, path: Path) -> str:
    into_folder = path == sync.local and sync.remote.endswith("/")
    inside = path.name if into_folder else path.relative_to(sync.local)
    return posixpath.normpath(posixpath.join(sync.remote, inside))


def local_path(steps: LiveUpdate, remote: str) -> Path | None:
    """The file that is synced to this place. None unless there is just one."""
    found = set()
    for sync in steps.syncs:
        inside = os.path.normpath(sync.local / posixpath.relpath(remote, sync.remote))
        for path in (sync.local, Path(inside)):
            if sync_for(steps, path) == sync and remote_path(sync, path) == remote:
                found.add(path)
    found = set(filter(os.path.lexists, found)) or found
    return found.pop() if len(found) == 1 else None


def _within(path: Path, roots: Iterable[Path]) -> bool:
    return any(path.is_relative_to(root) for root in roots)
