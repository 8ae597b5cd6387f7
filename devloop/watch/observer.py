"""File events from the system. They are hints: the content decides whether something has changed."""

import contextlib
import errno
import logging
import os
import sys
import threading
from collections.abc import Callable, Set
from pathlib import Path
from typing import NamedTuple

from watchdog import events, observers
from watchdog.observers.api import ObservedWatch

from devloop.watch.plan import Watch, cover

# One filter for every watch. It leaves out reads, or a render would trigger itself.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]
_OUT_OF_WATCHES = (errno.ENOSPC, errno.EMFILE)

logging.getLogger("watchdog").addHandler(logging.NullHandler())
logging.getLogger("watchdog").propagate = False
if sys.platform == "linux":
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    # By default a file moved out of sight holds back all later events for half a second.
    InotifyMoveEventGrouper.delay = 0.005


class Hint(NamedTuple):
    # A real path, or None if events were lost.
    path: str | None
    # A folder or a link has come or gone, so the watches may no longer fit.
    reshapes: bool


class Observer(events.FileSystemEventHandler):
    """Owns the system's watches. It calls `on_hint` from a thread of its own."""

    def __init__(self, project: Path, on_hint: Callable[[Hint], None]) -> None:
        self._project, self._on_hint = project, on_hint
        self._observer = observers.Observer()
        self._observer.start()
        self._lock = threading.Lock()
        self._folders: Set[str] = frozenset()
        # Each with the inode that it is on.
        self._watches: dict[Watch, tuple[ObservedWatch, int]] = {}
        self._replaced: set[str] = set()
        # Whether the system has refused a watch.
        self.is_exhausted = False

    def watch(self, folders: Set[str]) -> set[str]:
        """Returns the folders of the new watches, in which an event may have been missed."""
        with self._lock:
            replaced, self._replaced = self._replaced, set()
            dead = {
                watch
                for watch, (_, inode) in self._watches.items()
                if watch[0] in replaced or _inode(watch[0]) != inode
            }
            if not self._observer.is_alive() or (not dead and self._sees(folders)):
                self._folders = folders
                return set()
            self._folders, self.is_exhausted = folders, False
            wanted = set(cover(self._project, folders))
            for watch in dead | (self._watches.keys() - wanted):
                with contextlib.suppress(KeyError, OSError):
                    self._observer.unschedule(self._watches.pop(watch)[0])
            new = wanted - self._watches.keys()
            return {watch[0] for watch in new if self._schedule(*watch)}

    def close(self) -> None:
        with self._lock:
            self._observer.stop()
            self._observer.join()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent):
            self._replaced.update(paths)
            self._on_hint(Hint(None, reshapes=True))
        elif event.is_directory and event.event_type == events.EVENT_TYPE_MODIFIED:
            return  # what changed in it has an event of its own
        else:
            reshapes = event.is_directory or os.path.islink(paths[-1])
            if event.is_directory:
                self._replaced.update(paths)
            for path in paths:
                self._on_hint(Hint(path, reshapes))

    def _sees(self, folders: Set[str]) -> bool:
        """A recursive watch takes in new folders by itself, so a large tree needs no new cover."""
        roots = tuple(folder + os.sep for folder, recursive in self._watches if recursive)
        return all(folder.startswith(roots) for folder in folders ^ self._folders)

    def _schedule(self, folder: str, recursive: bool) -> bool:
        inode = _inode(folder)
        try:
            watch = self._observer.schedule(self, folder, recursive=recursive, event_filter=_EVENTS)
        except OSError as error:
            self.is_exhausted |= error.errno in _OUT_OF_WATCHES
            return False
        self._watches[folder, recursive] = (watch, inode)
        return True


def _inode(folder: str) -> int:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return 0
