"""Paths such as /dev/stdout, which name an open descriptor and not a place in a folder."""

import os
import re
from pathlib import Path

_MOST_LINKS = 40
_DESCRIPTOR = re.compile(r"(/dev|/proc/\d+)(?:/task/\d+)?/fd/([0-9]{1,9})")


def resolve_to_descriptor(written: str) -> Path:
    """As `realpath`, but it stops at a descriptor, short of the file that is open there."""
    path = written
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        if is_descriptor(Path(path)) or not os.path.islink(path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return Path(os.path.normpath(path))


def is_descriptor(path: Path) -> bool:
    return bool(_DESCRIPTOR.fullmatch(str(path)))


def own_descriptor(path: Path) -> int | None:
    """Its number, if the path names a descriptor of this process."""
    match = _DESCRIPTOR.fullmatch(str(path))
    return int(match[2]) if match and match[1] in ("/dev", os.path.realpath("/proc/self")) else None
