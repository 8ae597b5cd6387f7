"""What a path holds now. A file is read again only when its metadata says that it may differ."""

import hashlib
import os
import stat
import time
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Signature = tuple[int, ...] | None
Kind = Literal["file", "folder", "absent", "unreadable"]

# File times tick coarsely, so a second write within one tick would leave the signature as it was.
_TICK_NS = 15_000_000
_WHOLE_SECONDS_TICK_NS = 2_000_000_000
_LARGEST_KEPT = 256 * 2**20


@dataclass(eq=False)
class State:
    kind: Kind
    signature: Signature
    digest: str
    data: bytes | None = None
    settled: bool = True

    @property
    def changed_at(self) -> float:
        return self.signature[-1] / 1e9 if self.signature and self.kind == "file" else 0


_states: weakref.WeakValueDictionary[Path, State] = weakref.WeakValueDictionary()


def signature_of(path: Path) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(status.st_mode):
        # A folder that is moved and linked back keeps its inode.
        target = os.path.realpath(path) if os.path.islink(path) else ""
        return (status.st_mode, status.st_ino, hash(target))
    return (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def look(path: Path, known: State | None = None, *, keep: bool = True) -> State:
    """`keep` holds on to a file's bytes, so that what is used is what was hashed."""
    signature = signature_of(path)
    known = known or _states.get(path)
    if known and keep and known.kind == "file" and known.data is None:
        known = None
    if known and known.signature == signature and known.settled:
        return known
    state = _read(path, signature, keep)
    if known and (known.signature, known.digest) == (state.signature, state.digest):
        known.settled = state.settled
        return known
    _states[path] = state
    return state


def _read(path: Path, signature: Signature, keep: bool) -> State:
    if signature is None:
        return State("absent", None, "absent")
    if stat.S_ISDIR(signature[0]):
        return State("folder", signature, f"folder {os.path.realpath(path)}")
    if not stat.S_ISREG(signature[0]):
        return State("unreadable", signature, "not a regular file")
    if signature[2] > _LARGEST_KEPT:
        return State("unreadable", signature, f"larger than {_LARGEST_KEPT >> 20} MiB {signature}")
    changed_at = signature[-1]
    tick = _TICK_NS if changed_at % 10**9 else _WHOLE_SECONDS_TICK_NS
    settled = abs(time.time_ns() - changed_at) > tick
    try:
        data = path.read_bytes()
    except OSError as error:
        return State("unreadable", signature, str(error.strerror), settled=False)
    # Where a link points and whether a file can run are content too: builds depend on both.
    link = os.path.realpath(path) if os.path.islink(path) else ""
    digest = hashlib.sha256(data).hexdigest() + ("x" if signature[0] & 0o100 else "") + link
    return State("file", signature, digest, data if keep else None, settled)
