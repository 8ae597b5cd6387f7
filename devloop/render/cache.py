"""What renders have found out, by the content of all that went into it."""

import hashlib
import json
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from devloop.process import Scope
from devloop.process.files import cache_folder
from devloop.render.backlog import Backlog
from devloop.render.disk import Disk
from devloop.version import __version__

MEMORY_BYTES = 24 * 2**20
MEMORY_ENTRIES = 256


def key_of(parts: Iterable[object]) -> str:
    text = "\0".join(map(str, [__version__, *parts]))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


@dataclass(frozen=True)
class Built:
    """What a successful build gives."""

    yaml: bytes
    warnings: str

    def encode(self) -> bytes:
        warnings = self.warnings.encode()
        return b"%d\n%b%b" % (len(warnings), warnings, self.yaml)

    @classmethod
    def decode(cls, data: bytes) -> "Built":
        start = data.index(b"\n") + 1
        end = start + int(data[:start])
        return cls(data[end:], data[start:end].decode())


@dataclass(frozen=True)
class StoredBasis:
    """The inputs of a tree's last render, and the key under which its output is stored."""

    build_key: str
    output_key: str
    digests: Mapping[str, str]
    contents: Mapping[Path, bytes]

    def encode(self) -> bytes:
        texts = {str(path): data.decode("latin-1") for path, data in self.contents.items()}
        return json.dumps([self.build_key, self.output_key, self.digests, texts]).encode()

    @classmethod
    def decode(cls, data: bytes) -> "StoredBasis":
        build_key, output_key, digests, texts = json.loads(data)
        contents = {Path(path): text.encode("latin-1") for path, text in texts.items()}
        return cls(build_key, output_key, digests, contents)


class Mark(StrEnum):
    """A fact that is stored by being there."""

    # Of a root: a spliced output once differed from its whole build.
    NEVER_SLICE = "distrust"
    # Of a slice: it renders its objects differently than the whole tree does.
    UNLIKE_THE_WHOLE = "unlike"


class Cache:
    """Owns outputs, in memory and on disk, and the bases and marks that slices keep on disk."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        # Writes that wait until the result is out.
        self.unsaved = Backlog()
        self._disk = Disk(cache_folder("renders"))
        self._lock = threading.Lock()
        self._memory: dict[str, Built] = {}
        self._memory_bytes = 0

    def output(self, key: str, *, from_disk: bool) -> Built | None:
        built = self._memory.get(key) or (self.stored_output(key) if from_disk else None)
        if built:
            self.remember_output(key, built)
        return built

    def remember_output(self, key: str, built: Built) -> None:
        """In memory, where the least recently used makes room."""
        if not self.enabled:
            return
        with self._lock:
            if old := self._memory.pop(key, None):
                self._memory_bytes -= len(old.yaml)
            self._memory[key] = built
            self._memory_bytes += len(built.yaml)
            while self._memory_bytes > MEMORY_BYTES or len(self._memory) > MEMORY_ENTRIES:
                self._memory_bytes -= len(self._memory.pop(next(iter(self._memory))).yaml)

    def forget(self) -> None:
        """Drop what is only in memory, which is all that a key may not fully describe."""
        with self._lock:
            self._memory.clear()
            self._memory_bytes = 0

    def stored_output(self, key: str) -> Built | None:
        data = self._read(key)
        return Built.decode(data) if data else None

    def has_stored_output(self, key: str) -> bool:
        return self._disk.has(key)

    def store_output(self, key: str, built: Built) -> None:
        self._write(key, built.encode())

    def stored_basis(self, tree_key: str) -> StoredBasis | None:
        data = self._read(key_of(["basis", tree_key]))
        return StoredBasis.decode(data) if data else None

    def store_basis(self, tree_key: str, basis: StoredBasis) -> None:
        self._write(key_of(["basis", tree_key]), basis.encode())

    def has_mark(self, mark: Mark, subject: object) -> bool:
        return self._read(key_of([mark, subject])) is not None

    def store_mark(self, mark: Mark, subject: object) -> None:
        self._write(key_of([mark, subject]), b"")

    def store_later(self, purpose: Hashable, store: Callable[[], None]) -> None:
        """Of several with one purpose, only the last is done."""
        if self.enabled:
            self.unsaved.put(purpose, lambda _: store())

    def save(self) -> None:
        while self.unsaved:
            self.unsaved.do_next(Scope())

    def _read(self, key: str) -> bytes | None:
        return self._disk.read(key) if self.enabled else None

    def _write(self, key: str, body: bytes) -> None:
        if self.enabled:
            self._disk.write(key, body)
