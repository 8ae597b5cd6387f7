"""A folder of entries by key, which may be damaged, full or shared with other processes."""

import contextlib
import os
import time
import zlib
from pathlib import Path

from devloop.process.files import store_if_possible

MOST_BYTES = 256 * 2**20
MOST_SECONDS = 7 * 24 * 3600
_TRIM_EVERY = 50
_MOST_KNOWN_SOUND = 4096
_CHECKSUM_LENGTH = 8


class Disk:
    """Owns the files: their checksums, their age and their total size. It knows only bytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writes = 0
        # Entries that this run has read whole or written, and so need not write again.
        self._sound: set[str] = set()

    def has(self, key: str) -> bool:
        return key in self._sound and (self._folder / key).exists()

    def read(self, key: str) -> bytes | None:
        """None for an entry that is missing, damaged or expired."""
        path = self._folder / key
        try:
            if time.time() - path.stat().st_mtime > MOST_SECONDS:
                return None
            data = path.read_bytes()
        except OSError:
            return None
        checksum, body = data[:_CHECKSUM_LENGTH], data[_CHECKSUM_LENGTH:]
        if checksum != _checksum(key, body):
            return None
        self._sound.add(key)
        with contextlib.suppress(OSError):
            os.utime(path)
        return body

    def write(self, key: str, body: bytes) -> None:
        store_if_possible(self._folder / key, _checksum(key, body) + body)
        if len(self._sound) > _MOST_KNOWN_SOUND:
            self._sound.clear()
        self._sound.add(key)
        if self._writes % _TRIM_EVERY == 0 or len(body) > MOST_BYTES // _TRIM_EVERY // 4:
            self._trim()
        self._writes += 1

    def _trim(self) -> None:
        """Remove the expired entries, then the least recently used beyond the size limit."""
        with contextlib.suppress(OSError):
            entries = [(entry.stat(), entry.path) for entry in os.scandir(self._folder)]
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += status.st_size
                if total > MOST_BYTES or time.time() - status.st_mtime > MOST_SECONDS:
                    Path(path).unlink(missing_ok=True)


def _checksum(key: str, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body, zlib.crc32(key.encode()))
