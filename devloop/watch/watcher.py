"""File events, as hints that something may have changed. The content decides whether it has."""

import contextlib
import errno
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from devloop.watch.inputs import Inputs
from devloop.watch.plan import Plan, plan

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


class Watcher(events.FileSystemEventHandler):
    """Calls `hint`, from another thread. `exhausted` says that some folders have no watch."""

    def __init__(self, project: Path, hint: Callable[[], None]) -> None:
        self._project, self._hint = project, hint
        self._observer = Observer()
        self._observer.start()
        self._lock = threading.Lock()
        self._paths: object = None
        self._plan = Plan()
        self._watches: dict[tuple[str, bool], tuple[ObservedWatch, int]] = {}
        self._replaced: set[str] = set()
        self._hinted: set[str] = set()
        self.exhausted = False

    def watch(self, inputs: Iterable[Inputs]) -> None:
        files: set[Path] = set()
        trees: set[Path] = set()
        for record in inputs:
            files.update(record.states())
            trees.update(list(record.trees))
        with self._lock:
            replaced, self._replaced = self._replaced, set()
            dead = {
                key
                for key, (_, inode) in self._watches.items()
                if key[0] in replaced or _inode(key[0]) != inode
            }
            if (files, trees) == self._paths and not replaced and not dead:
                return
            self._paths = (files, trees)
            self._plan = plan(self._project, files, trees)
            for key in dead | (self._watches.keys() - self._plan.watches):
                with contextlib.suppress(KeyError, OSError):
                    self._observer.unschedule(self._watches.pop(key)[0])
            self.exhausted = False
            for key in self._plan.watches - self._watches.keys():
                self._schedule(*key)
        # A save may have landed before its folder was watched.
        self._hint()

    def take_hinted(self) -> set[Path]:
        """Where events have been since the last call. Other paths may have changed as well."""
        hinted, self._hinted = self._hinted, set()
        return set(map(Path, list(hinted)))

    def close(self) -> None:
        with self._lock:
            self._observer.stop()
        self._observer.join()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent):
            self._replaced.update(paths)
        elif not any(map(self._plan.concerns, paths)):
            return
        elif event.is_directory and event.event_type != events.EVENT_TYPE_MODIFIED:
            self._replaced.update(paths)
        elif os.path.islink(paths[-1]):
            self._replaced.add(paths[-1])
        self._hinted.update(paths)
        self._hint()

    def _schedule(self, folder: str, recursive: bool) -> None:
        inode = _inode(folder)
        try:
            watch = self._observer.schedule(self, folder, recursive=recursive, event_filter=_EVENTS)
        except OSError as error:
            self.exhausted |= error.errno in _OUT_OF_WATCHES
        else:
            self._watches[folder, recursive] = (watch, inode)


def _inode(folder: str) -> int:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return 0
