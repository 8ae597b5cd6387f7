"""Tar archives of the user's files, owned by root as COPY would leave them."""

import io
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO


def write_archive(out: IO[bytes], files: Iterable[tuple[Path, str]]) -> None:
    """Each file under the name given. One that has vanished is left out."""
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, name in files:
            try:
                status = path.lstat()
                entry, data = tarfile.TarInfo(name), b""
                entry.mode, entry.mtime = status.st_mode & 0o7777, int(status.st_mtime)
                if path.is_symlink():
                    entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
                elif path.is_dir():
                    entry.type = tarfile.DIRTYPE
                elif path.is_file():
                    # Read whole, since a file that shrinks under way would corrupt the archive.
                    data = path.read_bytes()
                else:
                    continue
            except (FileNotFoundError, NotADirectoryError):
                continue
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
