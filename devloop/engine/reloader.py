"""From saves to outcomes that are current and whole."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from devloop.devfile.load import Load, Outcome
from devloop.devfile.session import Session
from devloop.model.events import Rendering
from devloop.process import Cancelled, Scope, in_thread
from devloop.process.waiting import off_loop, woken_within
from devloop.watch.service import WatchService
from devloop.watch.state import signature_of

# Caches are saved and slices checked only once no save has come for this long.
_IDLE_AFTER = 0.5


@dataclass(frozen=True)
class Loaded:
    load: Load
    outcome: Outcome
    causes: tuple[Path, ...]
    seconds: float


class _Request(Enum):
    """A reason to load again other than a changed file."""

    # A check found that the last result was wrong.
    RETRACTION = auto()
    USER = auto()


class Reloader:
    """Owns the current Load. It goes round: render, publish if that is still current, rest."""

    def __init__(
        self, session: Session, watch: WatchService, on_settled: Callable[[], None]
    ) -> None:
        self._session, self._on_settled = session, on_settled
        self._load = Load(session)
        self._files = watch.subscribe(self._on_change, eager=True)
        self._woken = asyncio.Event()
        self._is_resting = False
        # What calls for the next render. The paths may have changed back by then.
        self._request: _Request | None = None
        self._changed: set[Path] = set()
        # What the render under way is for.
        self._causes: set[Path] = set()
        # A file that has changed since this time may be half written.
        self._suspect_since = 0.0
        self._is_fresh_load = True
        loop = asyncio.get_running_loop()

        def on_retraction() -> None:
            loop.call_soon_threadsafe(self._ask, _Request.RETRACTION)

        session.renderer.on_retraction = on_retraction

    @property
    def load(self) -> Load:
        return self._load

    @property
    def is_settled(self) -> bool:
        """Whether the last outcome still stands for the files as they are."""
        return self._is_resting and self._files.is_settled and not (self._changed or self._request)

    def force(self) -> None:
        """Load again from nothing, without waiting for any writer."""
        self._ask(_Request.USER)

    async def run(self, publish: Callable[[Loaded], Awaitable[None]]) -> None:
        try:
            while True:
                started = time.monotonic()
                self._session.emit(Rendering(tuple(sorted(self._causes))))
                while (outcome := await self._render()) is None:
                    await self._restart()
                causes, self._causes = tuple(sorted(self._causes)), set()
                # File times may be a whole second behind the clock.
                self._suspect_since = time.time() - 1
                await publish(Loaded(self._load, outcome, causes, time.monotonic() - started))
                await self._rest()
                await self._restart()
        finally:
            self._load.cancel()
            self._session.renderer.save_caches()

    async def _render(self) -> Outcome | None:
        """None if it is outdated before it can be published."""
        rendering = asyncio.wrap_future(in_thread(self._load.outcome))
        rendering.add_done_callback(self._on_rendered)
        self._files.follow(self._load, growing=True)
        while not rendering.done():
            await self._next_wake()
            if self._request or (self._has_changes() and self._load.may_interrupt(self._changed)):
                return None
        outcome = rendering.result()
        self._files.follow(self._load)
        if await self._is_current():
            return outcome
        await self._hold_back()
        return None

    async def _is_current(self) -> bool:
        """A render starts on an event alone, but is published only after a look at its inputs."""
        load, is_fresh = self._load, self._is_fresh_load

        def changed() -> set[Path]:
            # Folders may be large, and have been watched since the first look at them.
            found = {
                path
                for inputs in load.inputs
                for path in inputs.changed(trees=is_fresh and not inputs.inherited)
            }
            return load.changed(found) if found else set()

        self._is_fresh_load = False
        with contextlib.closing(self._files.finishing(self._suspect_since)) as finishing:
            while not self._request:
                # In this order: a writer that closes between the two looks shows as a change.
                pause, found = await off_loop(lambda: (finishing.look(), changed()))
                finishing.mention()
                self._changed |= found
                if pause is None:
                    return not self._has_changes()
                await self._next_wake(pause)
        return False

    async def _hold_back(self) -> None:
        """If the Devfile's own commands change these files, they stay still while it is not running."""
        signatures = {path: signature_of(path) for path in self._changed}
        deadline = time.monotonic() + self._load.hold
        while not self._request and (left := deadline - time.monotonic()) > 0:
            await self._next_wake(left)
            if saved := {p for p in self._changed if signatures.get(p, ()) != signature_of(p)}:
                self._session.own_writes.saw_at_rest(saved)
                return

    async def _rest(self) -> None:
        self._is_resting = True
        idle_at: float | None = time.monotonic() + _IDLE_AFTER
        with contextlib.ExitStack() as while_resting:
            while not (self._request or self._has_changes()):
                self._on_settled()
                await self._next_wake(idle_at and idle_at - time.monotonic())
                if idle_at and time.monotonic() >= idle_at and not self._changed:
                    idle_at = None
                    while_resting.enter_context(self._using_idle_time())
        self._is_resting = False
        self._session.own_writes.saw_at_rest(self._changed)

    @contextlib.contextmanager
    def _using_idle_time(self) -> Iterator[None]:
        scope, renderer = Scope(awaited=False), self._session.renderer
        work = in_thread(lambda: renderer.use_idle_time(scope)) if renderer.has_idle_work else None
        try:
            yield
        finally:
            scope.cancel()
        if work and work.done():
            with contextlib.suppress(Cancelled):
                work.result()  # a bug of ours must not pass for a check that held

    async def _restart(self) -> None:
        request, changed = self._request, self._changed
        self._request, self._changed = None, set()
        self._causes |= changed
        if request is _Request.USER:
            self._session.renderer.forget()
            self._suspect_since = time.time()
        if request or not await off_loop(lambda: self._load.refresh(changed)):
            self._load.cancel()
            load, earlier = Load(self._session), self._load.context.inputs
            if not request:
                await off_loop(lambda: load.context.inputs.inherit_trees(earlier, changed))
            self._load, self._is_fresh_load = load, True

    def _has_changes(self) -> bool:
        """A path may have been read again, or accepted, since the watch told of it."""
        self._changed = self._load.changed(self._changed) if self._changed else set()
        return bool(self._changed)

    async def _next_wake(self, at_most: float | None = None) -> None:
        await woken_within(self._woken, at_most)
        self._woken.clear()

    async def _on_change(self, paths: set[Path]) -> None:
        self._changed |= paths
        self._woken.set()

    def _on_rendered(self, rendering: asyncio.Future[Outcome]) -> None:
        rendering.exception()  # that of a cancelled load is of no interest
        self._woken.set()

    def _ask(self, request: _Request) -> None:
        if self._request is not _Request.USER:
            self._request = request
        self._woken.set()
