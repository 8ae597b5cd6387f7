"""Which files differ from an earlier moment, at a cost that follows the changes alone."""

import weakref
from collections.abc import Iterable, KeysView, Mapping
from pathlib import Path

_UNKNOWN = "unknown"


class Changes:
    """The files that differ from what they were at one moment. An undone edit drops out."""

    def __init__(self, earlier: Mapping[Path, str | None]) -> None:
        self.earlier = dict(earlier)

    @property
    def paths(self) -> KeysView[Path]:
        return self.earlier.keys()

    def note(self, path: Path, old: str | None, new: str | None) -> None:
        if self.earlier.setdefault(path, old) == new:
            del self.earlier[path]

    def doubt(self, paths: Iterable[Path]) -> None:
        """Nobody knows what these held at that moment, so they differ from now on."""
        self.earlier.update(dict.fromkeys(paths, _UNKNOWN))

    def accept(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.earlier.pop(path, None)


class Digests:
    """Owns each file's current digest, and keeps up every Changes that is still in use."""

    def __init__(self) -> None:
        self.current: dict[Path, str] = {}
        self._followed: weakref.WeakSet[Changes] = weakref.WeakSet()

    def since_now(self) -> Changes:
        return self.copy_of(Changes({}))

    def copy_of(self, changes: Changes) -> Changes:
        self._followed.add(copy := Changes(changes.earlier))
        return copy

    def update(self, found: Mapping[Path, str | None]) -> dict[Path, bool]:
        """None stands for no file. Returns those that have changed, and whether each existed."""
        existed, followed = {}, list(self._followed)
        for path, new in found.items():
            if (old := self.current.get(path)) == new:
                continue
            existed[path] = old is not None
            for changes in followed:
                changes.note(path, old, new)
            if new is None:
                del self.current[path]
            else:
                self.current[path] = new
        return existed
