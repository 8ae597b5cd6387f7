"""From saves to outcomes that are current and whole."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from devloop.devfile.load import Load, Outcome
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, listing, relative
from devloop.loop.board import Board
from devloop.model.events import Rendering
from devloop.process import Scope, in_thread
from devloop.watch.changes import Changes
from devloop.watch.state import look, signature_of
from devloop.watch.writers import QUIET_PERIOD, has_writer, is_being_written

_POLL_WRITERS = 0.02
_POLL_WHILE_RENDERING = 0.25
_MENTION_WRITER_AFTER = 2.0
_IDLE_AFTER = 0.05
_CHORES_AFTER = 0.5
_LET_OLD_LOAD_END = 0.3


@dataclass(frozen=True)
class Reload:
    load: Load
    outcome: Outcome
    causes: tuple[Path, ...]
    seconds: float


class Reloader:
    def __init__(self, session: Session, board: Board) -> None:
        self._session, self._board = session, board
        self._load = Load(session)
        self._changes = Changes(
            session.settings.devfile.parent, board.set, lambda: self._load.inputs
        )
        self._pending: Future[Outcome] | None = None
        self._causes: set[Path] = set()
        self._started = time.monotonic()
        self._published_at = 0.0
        self._held_since: float | None = None
        self._forced = self._retracted = False
        session.renderer.on_retraction = lambda: setattr(self, "_retracted", True)
        self._chores: Scope | None = None
        self._idling: Future[None] | None = None

    @property
    def settled(self) -> bool:
        """Whether the last outcome still stands for the files as they are."""
        return self._pending is None and self._held_since is None

    def force(self) -> None:
        """Load again from nothing, without waiting for any writer."""
        self._forced = True
        self._changes.wake()

    async def reloads(self) -> AsyncIterator[Reload]:
        self._begin()
        timeout: float | None = _POLL_WHILE_RENDERING
        while True:
            woken = await self._changes.wait(timeout)
            # A render under way is polled, and its inputs are not all known yet.
            if not woken and self._pending is None:
                self._changes.rewatch()
            if self._chores and self._idling and self._idling.done():
                self._idling.result()  # a bug of ours must not pass for a check that held
            # In this order: a writer that closes between the two checks shows as a change.
            finished = self._pending if self._pending and self._pending.done() else None
            unfinished = self._being_written() if finished else []
            # A render starts on a hint alone, but is published only after a look at every input.
            hinted = self._changes.hinted
            changed = (hinted and self._load.changed(hinted)) or self._load.changed()
            if self._forced:
                self._forced = False
                self._session.renderer.forget()
                self._published_at = time.time()
                await self._reload()
            elif self._retracted:
                self._retracted = False
                await self._reload()
            elif changed and self._load.may_interrupt(changed):
                unfinished = self._not_saved_yet(changed)
                if not unfinished and (changed := self._load.changed(changed)):
                    await self._restart(changed)
            elif finished and not unfinished and not changed:
                self._hold([])
                yield self._publish(finished.result())
                woken = True
            self._hold(unfinished)
            timeout = self._next_timeout(woken)

    def close(self) -> None:
        self._load.cancel()
        if self._chores:
            self._chores.cancel()
        self._changes.close()
        self._session.renderer.save_caches()

    def _next_timeout(self, woken: bool) -> float | None:
        if self._held_since is not None:
            return _POLL_WRITERS + (time.monotonic() - self._held_since) / 20
        if self._pending:
            return _POLL_WHILE_RENDERING
        if woken:
            return _IDLE_AFTER
        renderer = self._session.renderer
        if (renderer.chores or renderer.checks) and self._chores is None:
            if time.time() - self._published_at < _CHORES_AFTER:
                return _CHORES_AFTER
            scope = self._chores = Scope()
            self._idling = in_thread(lambda: renderer.use_idle_time(scope))
            self._idling.add_done_callback(lambda _: self._changes.wake())
        return None

    def _begin(self) -> None:
        if self._chores:
            self._chores.cancel()
            self._chores = None
        if self._pending is None:
            self._started = time.monotonic()
            self._session.emit(Rendering(tuple(sorted(self._causes))))
        self._pending = in_thread(self._load.outcome)
        self._pending.add_done_callback(lambda _: self._changes.wake())

    async def _restart(self, changed: set[Path]) -> None:
        self._causes |= changed
        own_writes = self._session.own_writes
        if self._pending is None:
            own_writes.saw_at_rest(changed)
        elif self._pending.done() and self._load.has_effects:
            # The load may have written these itself. If so, they are still while it is not running.
            signatures = {path: signature_of(path) for path in changed}
            await asyncio.sleep(2 * QUIET_PERIOD)
            own_writes.saw_at_rest({p for p in changed if signature_of(p) != signatures[p]})
        if self._load.refresh(changed):
            self._begin()
        else:
            await self._reload()

    async def _reload(self) -> None:
        self._load.cancel()
        deadline = time.monotonic() + _LET_OLD_LOAD_END
        while self._pending and not self._pending.done() and time.monotonic() < deadline:
            await asyncio.sleep(0.001)
        self._load = Load(self._session)
        self._begin()

    def _publish(self, outcome: Outcome) -> Reload:
        causes = tuple(sorted(self._causes))
        self._pending, self._causes, self._published_at = None, set(), time.time()
        return Reload(self._load, outcome, causes, time.monotonic() - self._started)

    def _not_saved_yet(self, changed: set[Path]) -> list[Path]:
        """An editor that renames a file away, or empties it, is about to write it again."""
        named = {path for inputs in self._load.inputs for path in changed if path in inputs.files}
        just_seen = time.monotonic() - (self._held_since or time.monotonic()) < QUIET_PERIOD
        return [p for p in named if has_writer(p) or (just_seen and _is_blank(p))]

    def _being_written(self) -> list[Path]:
        since = self._published_at - 1 if self._causes else self._published_at
        return [
            path
            for inputs in self._load.inputs
            for path, state in list(inputs.files.items())
            if state.changed_at > since and is_being_written(path, state.changed_at)
        ]

    def _hold(self, unfinished: list[Path]) -> None:
        now = time.monotonic()
        self._held_since = (self._held_since or now) if unfinished else None
        if self._held_since is None:
            self._board.set(self)
        elif now - self._held_since > _MENTION_WRITER_AFTER:
            message = (
                f"waiting for a program to finish writing {listing(map(relative, unfinished))}"
            )
            fix = "close the file there, or press r to render it as it is"
            self._board.set(self, [Diagnostic("file-busy", message, help=fix)])


def _is_blank(path: Path) -> bool:
    state = look(path)
    return state.kind == "absent" or state.data == b""
