"""The store: every event passes through it, is masked and numbered, and goes to each follower."""

import itertools
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Protocol

from devloop.diagnostics import Diagnostic
from devloop.engine.masker import EventMasker
from devloop.engine.state import RunState
from devloop.model.events import Event, Reported, Resolved


class Follower(Protocol):
    def take(self, event: Event) -> None:
        """Must not block. The events are those after the snapshot that `follow` gave, in order."""

    def backlog(self) -> Future[None] | None:
        """If it has fallen behind: done once it has caught up."""


class Store:
    """Owns the state that can be seen, and the diagnostics that stand. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._state = RunState()
        self._masker = EventMasker()
        self._followers: tuple[Follower, ...] = ()
        # By owner and identity, and not masked.
        self._standing: dict[object, dict[object, Reported]] = {}
        self._keys = itertools.count(1)
        self._is_closing = False

    @property
    def state(self) -> RunState:
        """For the event loop's thread, which publishes all but logs and downloads. Do not change it."""
        return self._state

    def follow(self, follower: Follower) -> RunState:
        """Returns a snapshot, which the follower's events continue."""
        with self._lock:
            self._followers += (follower,)
            return self._state.copy()

    def unfollow(self, follower: Follower) -> None:
        with self._lock:
            self._followers = tuple(each for each in self._followers if each is not follower)

    def publish(self, event: Event) -> None:
        """A worker thread waits here for a slow screen. The loop's thread asks for `backlog`."""
        with self._lock:
            self._publish(event)
        if threading.current_thread() is not threading.main_thread():
            while backlog := self.backlog():
                backlog.result()

    def backlog(self) -> Future[None] | None:
        return next(filter(None, (follower.backlog() for follower in self._followers)), None)

    def report(self, owner: object, diagnostics: Iterable[Diagnostic]) -> None:
        """Replace one owner's diagnostics. Each is announced when it appears and when it goes."""
        wanted = {_identity(diagnostic): diagnostic for diagnostic in diagnostics}
        with self._lock:
            if self._is_closing:
                return
            old, new = self._standing.pop(owner, {}), {}
            for identity in (identity for identity in old if identity not in wanted):
                self._publish(Resolved(old[identity].diagnostic, old[identity].key))
            for identity, diagnostic in wanted.items():
                is_news = identity not in old
                new[identity] = Reported(
                    diagnostic, next(self._keys) if is_news else old[identity].key
                )
                if is_news:
                    self._publish(new[identity])
            if new:
                self._standing[owner] = new

    def standing(self, owner: object) -> list[Diagnostic]:
        with self._lock:
            return [report.diagnostic for report in self._standing.get(owner, {}).values()]

    def stop_reporting(self) -> None:
        """What goes when everything stops has not been resolved."""
        self._is_closing = True

    def _publish(self, event: Event) -> None:
        event = self._masker.mask(event)
        self._state.apply(event)
        for follower in self._followers:
            follower.take(event)


def _identity(diagnostic: Diagnostic) -> object:
    """A warning whose line has only moved is not news. One that lists other things is."""
    span = diagnostic.span
    place = span and (span.path, span.line) if diagnostic.severity == "error" else None
    listed = diagnostic.notes if diagnostic.code in ("deletion-withheld", "render-empty") else ()
    return (diagnostic.code, diagnostic.message, diagnostic.help, place, listed)
