"""A copy of just the files that a build may see, for rules that Docker cannot be told.

An archive on stdin would have to hold the Dockerfile, which BuildKit then copies into the image.
"""

import asyncio
import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path


@contextlib.asynccontextmanager
async def copied_context(root: Path, entries: Callable[[], Iterable[Path]]) -> AsyncIterator[Path]:
    """`entries` yields each folder before what it holds."""
    # Listed first, since the folder for temporary files may lie in the context.
    paths = await asyncio.to_thread(lambda: list(entries()))
    private, stop = Path(tempfile.mkdtemp(prefix="devloop-context-")), threading.Event()
    # BuildKit sends only what has changed since the last context of the same name.
    copy = private / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    copying = asyncio.get_running_loop().run_in_executor(None, _copy, root, paths, copy, stop)
    try:
        await asyncio.shield(copying)
        yield copy
    finally:
        stop.set()
        try:
            await asyncio.wait([copying])
        finally:
            await asyncio.shield(asyncio.to_thread(_remove, private))


def _copy(root: Path, paths: list[Path], copy: Path, stop: threading.Event) -> None:
    copy.mkdir()
    folders = [(root, copy)]
    for path in paths:
        if stop.is_set():
            return
        target = copy / path.relative_to(root)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):  # it has vanished
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                target.mkdir()
                folders.append((path, target))
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                # Not a hard link, which would count as a change of the user's file.
                shutil.copy2(path, target, follow_symlinks=False)
    # Last, since a read-only folder could not be filled.
    for path, target in reversed(folders):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            shutil.copystat(path, target)


def _remove(private: Path) -> None:
    for folder, _, _ in os.walk(private):
        os.chmod(folder, stat.S_IRWXU)
    shutil.rmtree(private, ignore_errors=True)
