"""The watch service: sets of paths in, settled changes out. It looks at files off the event loop."""

import asyncio
import contextlib
import functools
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from devloop.diagnostics import Diagnostic, Report
from devloop.process.waiting import off_loop, woken_within
from devloop.watch.inputs import Inputs
from devloop.watch.observer import Hint, Observer
from devloop.watch.plan import Paths, Plan, replan
from devloop.watch.settling import Finishing, Settling, busy_diagnostics, pause_after

# A sweep looks at everything, in case an event was lost. It rests at least this long, and this many
# times as long as it took, which holds idle CPU under half a percent.
_SWEEP, _REST = 1.0, 250
_SWEEP_UNWATCHED, _REST_UNWATCHED = 0.25, 10
# Planning waits until a save's own work is likely to be done.
_PLAN_AFTER = 0.05
# Where a sweep takes longer than this, catching up waits as long for the events instead.
_EVENT_LAG = 0.03
_LONGEST_CATCH_UP = 2.5


OnChange = Callable[[set[Path]], Awaitable[None]]


class Watched(Protocol):
    """Both are called from a worker thread."""

    @property
    def inputs(self) -> Iterable[Inputs]: ...

    def changed(self, among: set[Path] | None = None) -> set[Path]: ...


@dataclass(frozen=True)
class Records:
    """The plainest Watched."""

    inputs: Iterable[Inputs] = ()

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        return {path for record in self.inputs for path in record.changed(among)}


class WatchService:
    """Owns the system's watches, which all subscriptions share. It belongs to the event loop."""

    def __init__(self, project: Path, tasks: asyncio.TaskGroup, report: Report) -> None:
        self.project, self.report, self._tasks = project, report, tasks
        self._subscriptions: tuple[Subscription, ...] = ()
        self._observer = Observer(project, self._on_hint)
        self._planning = asyncio.Lock()

    def subscribe(self, on_change: OnChange, *, eager: bool = False) -> "Subscription":
        """`on_change` gets paths that differ from their record, and may get them again until accepted.
        It gets none when a save has ended with the old content.

        Where the system cannot tell whether a file has a writer, an `eager` subscriber does not
        wait for a quiet period, because it checks that itself before it uses its result.
        """
        subscription = Subscription(self, on_change, Settling(eager))
        self._subscriptions += (subscription,)
        subscription.task = self._tasks.create_task(subscription.run())
        return subscription

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.close()
        self._observer.close()

    @property
    def is_exhausted(self) -> bool:
        return self._observer.is_exhausted

    async def catch_up(self) -> None:
        await asyncio.gather(*(subscription.catch_up() for subscription in self._subscriptions))

    def forget(self, subscription: "Subscription") -> None:
        self._subscriptions = tuple(
            each for each in self._subscriptions if each is not subscription
        )

    async def rewatch(self) -> None:
        """Bring the watches in line with the plans of the subscriptions."""
        async with self._planning:
            plans = [subscription.plan for subscription in self._subscriptions]
            fresh = await off_loop(
                lambda: self._observer.watch(frozenset().union(*(p.to_watch for p in plans)))
            )
        for subscription in self._subscriptions:
            subscription.look_into(fresh)
        limit = Diagnostic(
            "watch-limit",
            "the system has run out of file watches, so devloop polls instead",
            help="raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl",
        )
        self.report(self, [limit] if self.is_exhausted else [])

    def _on_hint(self, hint: Hint) -> None:
        for subscription in self._subscriptions:
            subscription.take_hint(hint)


class Subscription:
    """Owns one subscriber's hints, the saves that it waits for, and when it sweeps and plans next."""

    task: asyncio.Task[None]

    def __init__(self, service: WatchService, on_change: OnChange, settling: Settling) -> None:
        self._service, self._on_change, self._settling = service, on_change, settling
        self._loop = asyncio.get_running_loop()
        self._woken, self._sweep_rescheduled = asyncio.Event(), asyncio.Event()
        self._looking = asyncio.Lock()
        self._watched: Watched = Records()
        self._is_growing = False
        self.plan = Plan()
        self._plan_at: float | None = None
        self._swept_at, self._sweep_cost = time.monotonic(), 0.0
        # Changed, but still being written or waiting for another path that is.
        self._unsettled: set[Path] = set()
        # These three are shared with the observer's thread.
        self._lock = threading.Lock()
        self._hinted: set[Path] = set()
        self._must_sweep = False
        # The real paths at which a folder or a link has come or gone. The root stands for any.
        self._reshaped: set[str] = set()

    @property
    def is_settled(self) -> bool:
        return not self._unsettled

    def follow(self, watched: Watched, *, growing: bool = False) -> None:
        """Inputs that are `growing` are still being recorded, so they are polled as well."""
        if growing and not self._is_growing:
            self._swept_at = time.monotonic()
        self._watched, self._is_growing = watched, growing
        self._plan_at = None if growing else time.monotonic() + _PLAN_AFTER
        self._woken.set()
        self._sweep_rescheduled.set()

    async def catch_up(self, suspects: Iterable[Path] = ()) -> None:
        """Hand over what has been saved so far, as when a command has just ended."""
        with self._lock:
            self._hinted.update(suspects)
        if self._sweep_cost < _EVENT_LAG:
            self._must_sweep = True
        else:
            await asyncio.sleep(_EVENT_LAG)
        await self._look()
        deadline = time.monotonic() + _LONGEST_CATCH_UP
        while self._unsettled and time.monotonic() < deadline:
            await asyncio.sleep(pause_after(self._settling.waited))
            await self._look()
        # That look may have left a save to wait for, or a plan to make.
        self._woken.set()

    def finishing(self, since: float) -> "Finishing":
        return Finishing(self._watched.inputs, since, self._service.report)

    def close(self) -> None:
        self.task.cancel()
        self._service.forget(self)
        self._service.report(self, [])

    def take_hint(self, hint: Hint) -> None:
        """From the observer's thread."""
        current = self.plan
        names = current.names_of(hint.path) if hint.path else []
        is_everything = hint.path is None or hint.path in current.waypoints
        if names or is_everything:
            with self._lock:
                self._hinted.update(names)
                self._must_sweep |= is_everything
                if hint.reshapes or is_everything:
                    self._reshaped.add(hint.path or os.sep)
            if not self._woken.is_set():
                with contextlib.suppress(RuntimeError):  # the loop has closed
                    self._loop.call_soon_threadsafe(self._woken.set)

    def look_into(self, folders: set[str]) -> None:
        """A save may have landed in these real folders before they were watched."""
        for folder in folders:
            self.take_hint(Hint(folder, reshapes=False))
        # The system may have run out of watches.
        self._sweep_rescheduled.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._sweep_at_times())
            while True:
                await woken_within(self._woken, self._pause())
                self._woken.clear()
                if self._plan_at is not None and time.monotonic() >= self._plan_at:
                    await self._replan()
                await self._look()

    async def _sweep_at_times(self) -> None:
        """Beside the looks, so that no save waits for the sweep of a large tree."""
        while True:
            await woken_within(self._sweep_rescheduled, self._sweep_at - time.monotonic())
            self._sweep_rescheduled.clear()
            if time.monotonic() < self._sweep_at:
                continue
            if changed := await off_loop(functools.partial(self._sweep, self._watched)):
                with self._lock:
                    self._hinted |= changed
                self._plan_soon()
                self._woken.set()

    def _sweep(self, watched: Watched) -> set[Path]:
        started = time.thread_time()
        changed = watched.changed()
        self._swept_at, self._sweep_cost = time.monotonic(), time.thread_time() - started
        return changed

    def _plan_soon(self) -> None:
        if self._plan_at is None and not self._is_growing:
            self._plan_at = time.monotonic() + _PLAN_AFTER

    def _pause(self) -> float | None:
        if self._unsettled:
            return pause_after(self._settling.waited)
        return self._plan_at and self._plan_at - time.monotonic()

    @property
    def _sweep_at(self) -> float:
        is_unwatched = self._is_growing or self._service.is_exhausted
        least, rest = (_SWEEP_UNWATCHED, _REST_UNWATCHED) if is_unwatched else (_SWEEP, _REST)
        return self._swept_at + max(least, self._sweep_cost * rest)

    async def _replan(self) -> None:
        with self._lock:
            reshaped, self._reshaped, self._plan_at = self._reshaped, set(), None
        old, watched = self.plan, self._watched

        def plan_again() -> tuple[Plan, set[Path]]:
            paths = Paths.of(watched.inputs)
            return replan(self._service.project, old, paths, reshaped), paths.not_in(old.paths)

        self.plan, unwatched_so_far = await off_loop(plan_again)
        if self.plan is not old:
            await self._service.rewatch()
            with self._lock:
                self._hinted |= unwatched_so_far

    async def _look(self) -> None:
        async with self._looking:
            with self._lock:
                among, self._hinted = self._hinted | self._unsettled, set()
                sweeps, self._must_sweep = self._must_sweep, False
            if not (among or sweeps):
                return
            watched = self._watched
            changed, unfinished = await off_loop(
                lambda: self._find(watched, None if sweeps else among)
            )
            if watched is not self._watched:
                with self._lock:
                    self._hinted |= among | changed
                self._woken.set()
                return
            was_unsettled, self._unsettled = bool(self._unsettled), changed if unfinished else set()
            self._service.report(self, busy_diagnostics(unfinished, self._settling.waited))
            # A sweep that finds something shows that the watches have missed it.
            if self._reshaped or (sweeps and changed):
                self._plan_soon()
            if (changed or was_unsettled) and not unfinished:
                await self._on_change(changed)

    def _find(self, watched: Watched, among: set[Path] | None) -> tuple[set[Path], list[Path]]:
        changed = self._sweep(watched) if among is None else watched.changed(among)
        named = {path for record in watched.inputs for path in changed if path in record.files}
        unfinished = self._settling.unfinished(changed, named)
        # A writer that has closed since the first look may have put the old content back.
        return (watched.changed(changed) if changed and not unfinished else changed), unfinished
