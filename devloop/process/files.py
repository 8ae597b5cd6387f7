"""Files that other processes may be reading: where ours live, and how they are replaced."""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs

from devloop.process import reaper


def cache_folder(name: str) -> Path:
    return platformdirs.user_cache_path("devloop") / name


def data_folder(name: str) -> Path:
    return platformdirs.user_data_path("devloop") / name


def replace_file(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Readers see the old content or the new, never a part."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".devloop-", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            os.fchmod(descriptor, mode)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def rewrite_file(path: Path, data: bytes) -> None:
    """In place, which keeps the owner, the hard links and every right and attribute."""
    # Cut last: the blocks stay the file's own, so the old content fits again on a full disk.
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()


def store_if_possible(path: Path, data: bytes) -> None:
    """A cache that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(path, data)


@functools.cache
def private_folder() -> Path:
    """For this process alone, and gone with it."""
    # A socket's path may have about 100 characters.
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) < 70 else "/tmp"
    folder = tempfile.mkdtemp(prefix="devloop-", dir=parent)
    reaper.tell(folder=folder)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
