"""The binaries that devloop has installed. A version's folder appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from devloop.process.files import data_folder

TOOLS = ("kustomize", "kubectl", "helm")
_ABANDONED_AFTER = 3600


def folder(tool: str) -> Path:
    return data_folder("tools") / tool


def installed(tool: str) -> dict[Version, Path]:
    """Newest first."""
    found = {}
    for path in folder(tool).glob(f"*/{tool}"):
        with contextlib.suppress(InvalidVersion):
            found[Version(path.parent.name)] = path
    return dict(sorted(found.items(), reverse=True))


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """A private folder on the same file system as the tools."""
    parent = data_folder("tools") / ".partial"
    parent.mkdir(parents=True, exist_ok=True)
    for old in parent.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(old)
    with tempfile.TemporaryDirectory(dir=parent) as name:
        yield Path(name)


def adopt(tool: str, version: Version, binary: Path) -> Path:
    """Move a verified binary, alone in its folder, into place."""
    target = folder(tool) / str(version)
    target.parent.mkdir(exist_ok=True)
    try:
        binary.parent.rename(target)
    except OSError:  # installed before, or by another devloop just now
        os.replace(binary, target / tool)
    return target / tool


def remove(binary: Path) -> None:
    with workspace() as bin_folder:
        binary.parent.rename(bin_folder / "removed")
