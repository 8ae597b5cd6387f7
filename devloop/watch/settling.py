"""The one rule for when a save has finished."""

import time
from collections.abc import Iterable
from pathlib import Path

from devloop.diagnostics import Diagnostic, Report, listing, relative
from devloop.watch.inputs import Inputs
from devloop.watch.state import signature_of
from devloop.watch.writers import QUIET_PERIOD, has_writer, is_being_written

# A file that was found in a folder and stays open, such as a log, is taken as it is after this long.
_LONGEST_WRITE = 2.0
_MENTION_AFTER = 2.5
# For a file that has gone from a folder of sources, where a deletion is an everyday save.
_TIME_TO_RETURN = 0.02


class Settling:
    """Owns since when each changed path has been waited for."""

    def __init__(self, eager: bool) -> None:
        self._eager = eager
        self._since: dict[Path, float] = {}
        self._always_open: set[Path] = set()

    def unfinished(self, changed: Iterable[Path], named: set[Path]) -> list[Path]:
        """`named` are the files that were asked for by name, and are waited for without limit."""
        now = time.monotonic()
        since = {path: self._since.get(path, now) for path in changed}
        found = [path for path in since if self._may_go_on(path, now - since[path], path in named)]
        self._since = since if found else {}
        return found

    @property
    def waited(self) -> float:
        return time.monotonic() - min(self._since.values()) if self._since else 0

    def _may_go_on(self, path: Path, waited: float, is_named: bool) -> bool:
        signature = signature_of(path)
        # Some editors move a file away, or empty it, before they write the new one.
        is_missing = signature is None or (is_named and signature[2:3] == (0,))
        if is_missing and waited < (QUIET_PERIOD if is_named or self._eager else _TIME_TO_RETURN):
            return True
        if signature is None or path.is_dir():
            return False
        is_open = has_writer(path) if self._eager else is_being_written(path, signature[-1] / 1e9)
        if not is_open:
            self._always_open.discard(path)
        elif not is_named and waited > _LONGEST_WRITE:
            self._always_open.add(path)
        return bool(is_open) and path not in self._always_open


class Finishing:
    """The wait for the writers of files that some work has read already, before its result is used."""

    def __init__(self, records: Iterable[Inputs], since: float, report: Report) -> None:
        self._records, self._since, self._report = list(records), since, report
        self._began = time.monotonic()
        self._unfinished: list[Path] = []

    def look(self) -> float | None:
        """From any thread. How long to wait before looking again, or None if all have finished."""
        self._unfinished = [
            path
            for record in self._records
            for path, state in list(record.files.items())
            if state.changed_at > self._since and is_being_written(path, state.changed_at)
        ]
        return pause_after(time.monotonic() - self._began) if self._unfinished else None

    def mention(self) -> None:
        self._report(self, busy_diagnostics(self._unfinished, time.monotonic() - self._began))

    def close(self) -> None:
        self._report(self, [])


def pause_after(waited: float) -> float:
    """Not every system has an event for the end of a write."""
    return 0.01 + waited / 20


def busy_diagnostics(unfinished: list[Path], waited: float) -> list[Diagnostic]:
    if not unfinished or waited < _MENTION_AFTER:
        return []
    message = f"waiting for a program to finish writing {listing(map(relative, unfinished))}"
    fix = "close the file there, or press r to render it as it is"
    return [Diagnostic("file-busy", message, help=fix)]
