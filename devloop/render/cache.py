"""Outputs by the content of all that went into them, in memory and on disk."""

import contextlib
import hashlib
import os
import threading
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from devloop import __version__
from devloop.process import Finished
from devloop.process.files import cache_folder, store_if_possible

MEMORY_BYTES = 24 * 2**20
MEMORY_ENTRIES = 256
DISK_BYTES = 256 * 2**20
DISK_SECONDS = 7 * 24 * 3600
_TRIM_EVERY = 50
_MOST_KNOWN_SOUND = 4096


def key_of(parts: Iterable[object]) -> str:
    text = "\0".join(map(str, [__version__, *parts]))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class Cache:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._folder = cache_folder("renders")
        self._lock = threading.Lock()
        self._memory: dict[str, Finished] = {}
        self._memory_bytes = 0
        self._stores = 0
        # Entries that this run has read whole or written, and so need not write again.
        self._sound: set[str] = set()

    def forget(self) -> None:
        """Drop what is only in memory, which is all that a key may not fully describe."""
        with self._lock:
            self._memory.clear()
            self._memory_bytes = 0

    def get(self, key: str, *, disk: bool) -> Finished | None:
        if not self.enabled:
            return None
        found = self._memory.get(key) or (self.read(key) if disk else None)
        if found:
            self.remember(key, found)
        return found

    def remember(self, key: str, finished: Finished) -> None:
        if not self.enabled:
            return
        with self._lock:
            if old := self._memory.pop(key, None):
                self._memory_bytes -= len(old.stdout)
            self._memory[key] = finished
            self._memory_bytes += len(finished.stdout)
            while self._memory_bytes > MEMORY_BYTES or len(self._memory) > MEMORY_ENTRIES:
                self._memory_bytes -= len(self._memory.pop(next(iter(self._memory))).stdout)

    def has_stored(self, key: str) -> bool:
        return key in self._sound and (self._folder / key).exists()

    def store(self, key: str, finished: Finished) -> None:
        if not self.enabled:
            return
        stderr = finished.stderr.encode()
        body = b"%d\n%b%b" % (len(stderr), stderr, finished.stdout)
        store_if_possible(self._folder / key, _checksum(key, body) + body)
        if len(self._sound) > _MOST_KNOWN_SOUND:
            self._sound.clear()
        self._sound.add(key)
        if self._stores % _TRIM_EVERY == 0 or len(body) > DISK_BYTES // _TRIM_EVERY // 4:
            _trim(self._folder)
        self._stores += 1

    def read(self, key: str) -> Finished | None:
        """From the disk alone."""
        path = self._folder / key
        try:
            if time.time() - path.stat().st_mtime > DISK_SECONDS:
                return None
            data = path.read_bytes()
        except OSError:
            return None
        body = memoryview(data)[8:]
        if not body or data[:8] != _checksum(key, body):
            return None
        self._sound.add(key)
        with contextlib.suppress(OSError):
            os.utime(path)
        start = data.index(b"\n") + 1
        end = start + int(data[8:start])
        return Finished(0, data[end:], data[start:end].decode())


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    return b"%08x" % zlib.crc32(body, zlib.crc32(key.encode()))


def _trim(folder: Path) -> None:
    """Remove the expired entries, then the least recently used beyond the size limit."""
    with contextlib.suppress(OSError):
        entries = sorted(((e.stat(), e.path) for e in os.scandir(folder)), key=_newest_first)
        total = 0
        for status, path in entries:
            total += status.st_size
            if total > DISK_BYTES or time.time() - status.st_mtime > DISK_SECONDS:
                Path(path).unlink(missing_ok=True)


def _newest_first(entry: tuple[os.stat_result, str]) -> float:
    return -entry[0].st_mtime
