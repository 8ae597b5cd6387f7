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
MEMORY_ENTRIES = 512
DISK_BYTES = 256 * 2**20
DISK_SECONDS = 7 * 24 * 3600
_TRIM_EVERY = 50


def key_of(parts: Iterable[object]) -> str:
    text = "\0".join(map(str, [__version__, *parts]))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class Cache:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._folder = cache_folder("renders")
        self._lock = threading.Lock()
        self._memory: dict[str, Finished] = {}
        self._stores = 0

    def forget(self) -> None:
        """Drop what is only in memory, which is all that a key may not fully describe."""
        with self._lock:
            self._memory.clear()

    def get(self, key: str, *, disk: bool) -> Finished | None:
        if not self.enabled:
            return None
        found = self._memory.get(key) or (self._read(key) if disk else None)
        if found:
            self.remember(key, found)
        return found

    def remember(self, key: str, finished: Finished) -> None:
        with self._lock:
            self._memory.pop(key, None)
            self._memory[key] = finished
            size = sum(len(entry.stdout) for entry in self._memory.values())
            while size > MEMORY_BYTES or len(self._memory) > MEMORY_ENTRIES:
                size -= len(self._memory.pop(next(iter(self._memory))).stdout)

    def store(self, key: str, finished: Finished) -> None:
        if not self.enabled:
            return
        stderr = finished.stderr.encode()
        body = b"%d\n%b%b" % (len(stderr), stderr, finished.stdout)
        store_if_possible(self._folder / key, _checksum(key, body) + body)
        if self._stores % _TRIM_EVERY == 0 or len(body) > DISK_BYTES // _TRIM_EVERY // 4:
            _trim(self._folder)
        self._stores += 1

    def _read(self, key: str) -> Finished | None:
        path = self._folder / key
        try:
            if time.time() - path.stat().st_mtime > DISK_SECONDS:
                return None
            data = path.read_bytes()
        except OSError:
            return None
        checksum, body = data[:8], data[8:]
        if not body or checksum != _checksum(key, body):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        length, _, rest = body.partition(b"\n")
        return Finished(0, rest[int(length) :], rest[: int(length)].decode())


def _checksum(key: str, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body, zlib.crc32(key.encode()))


def _trim(folder: Path) -> None:
    """Remove the expired entries, then the least recently used beyond the size limit."""
    with contextlib.suppress(OSError):
        entries = sorted(((e.stat(), e.path) for e in os.scandir(folder)), key=_newest_first)
        total = 0
        for status, path in entries:
            total += status.st_size
            if total > DISK_BYTES or time.time() - status.st_mtime > DISK_SECONDS:
                os.unlink(path)


def _newest_first(entry: tuple[os.stat_result, str]) -> float:
    return -entry[0].st_mtime
