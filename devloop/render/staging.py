"""A private copy of a tree, for when kustomize must read something other than the user's files."""

import contextlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from devloop.manifests.objects import FieldPath, copy, dig
from devloop.manifests.reader import decode, parse
from devloop.process.files import private_folder
from devloop.render.scan.tree import Kustomization, Tree
from devloop.watch.state import State

# By the folder of a kustomization, the entries of its lists that are to be left out.
Dropped = Mapping[Path, tuple[FieldPath, ...]]

_REMOVE_AFTER = 0.05


def needs_stage(tree: Tree, edits: Mapping[Path, bytes]) -> bool:
    return bool(edits) or tree.has_urls


@contextlib.contextmanager
def staged(
    tree: Tree, states: Mapping[Path, State], edits: Mapping[Path, bytes], dropped: Dropped
) -> Iterator[str]:
    """Yields a prefix. Every path keeps its place under it, so relative paths need no rewriting."""
    with _temporary_folder() as temporary:
        stage = _Stage(os.path.realpath(temporary))
        contents = dict(edits)
        for kustomization in tree.kustomizations.values():
            stage.folder(str(kustomization.folder))
            contents |= _rewritten(
                tree, kustomization, edits, dropped.get(kustomization.folder, ())
            )
        for path, data in contents.items():
            stage.write(str(path), data)
        for path, state in states.items():
            if state.kind == "folder":
                stage.folder(str(path))
            elif state.kind == "file" and path not in contents:
                data = path.read_bytes() if state.data is None else state.data
                stage.write(str(path), data, state.signature[0] if state.signature else 0)
        if tree.runs_programs:
            stage.link_the_rest()
        yield stage.prefix


@contextlib.contextmanager
def _temporary_folder() -> Iterator[str]:
    """Removed once the result is on its way, or with the private folder at exit."""
    folder = tempfile.mkdtemp(prefix="devloop-stage-", dir=private_folder())
    try:
        yield folder
    finally:
        removal = threading.Timer(_REMOVE_AFTER, shutil.rmtree, [folder], {"ignore_errors": True})
        removal.daemon = True
        removal.start()


def _rewritten(
    tree: Tree, owner: Kustomization, edits: Mapping[Path, bytes], dropped: tuple[FieldPath, ...]
) -> dict[Path, bytes]:
    """The kustomization cut down, with its URLs and absolute paths leading into the stage."""
    top = owner.top
    moved = [r for r in owner.references if r.is_url or (os.path.isabs(r.written) and not r.folder)]
    # A generator takes a file as the user wrote it, even one that is also a manifest.
    moved += [
        r for r in owner.references if r.role == "data" and r.path in edits and r not in moved
    ]
    moved = [reference for reference in moved if top and reference.place.file is top.file]
    if not (moved or dropped) or top is None:
        return {}
    path = top.file.path
    fields = copy(parse(decode(edits[path]))[0] if path in edits else top.value)
    files: dict[Path, bytes] = {}
    for reference in moved:
        local = reference.path
        if (reference.is_url or (reference.role == "data" and local in edits)) and tree.states[
            local
        ].kind == "file":
            local = owner.folder / f".copy-{len(files)}-{local.name}"
            files[local] = tree.states[reference.path].data or b""
        written = os.path.relpath(local, owner.folder)
        if reference.role == "data":
            key = reference.place.value.removesuffix(reference.written)
            written = (key or PurePosixPath(reference.written).name + "=") + written
        *parent, last = reference.place.path
        dig(fields, *parent)[last] = written
    for *parent, index in sorted(dropped, reverse=True):
        del dig(fields, *parent)[index]
    return {**files, path: json.dumps(fields, ensure_ascii=False).encode()}


class _Stage:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._folders = {os.sep: os.sep}
        self._written: set[str] = set()

    def folder(self, path: str) -> str:
        if path not in self._folders:
            real = self._folders[path] = self._resolve(path)
            with contextlib.suppress(FileExistsError):
                os.mkdir(self.prefix + real)
        return self._folders[path]

    def write(self, path: str, data: bytes, mode: int = 0) -> None:
        real = self._resolve(path)
        if real not in self._written:
            self._written.add(real)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(self.prefix + real, flags, 0o600 | mode & 0o100), "wb") as file:
                file.write(data)

    def link_the_rest(self) -> None:
        """A plugin or helm may open any file, so all that was not copied must be within reach."""
        for real in set(self._folders.values()):
            for name in os.listdir(real) if os.access(real, os.R_OK) else []:
                with contextlib.suppress(FileExistsError):
                    os.symlink(path := os.path.join(real, name), self.prefix + path)

    def _resolve(self, path: str) -> str:
        """The real path. Links are copied as links, since kustomize judges where they lead."""
        parent, name = os.path.split(path)
        link = os.path.join(self.folder(parent), name)
        if not os.path.islink(link):
            return link
        real = os.path.realpath(link)
        self.folder(os.path.dirname(real))
        with contextlib.suppress(FileExistsError):
            os.symlink(self.prefix + real, self.prefix + link)
        return real
