"""A command that runs again when its deps change, as for a local resource or a custom deploy."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem
from devloop.drivers.base import Runtime
from devloop.model.resources import Deps, Resource
from devloop.process.children import Background
from devloop.process.waiting import off_loop, woken_within
from devloop.watch.inputs import Inputs
from devloop.watch.own_writes import OwnWrites
from devloop.watch.service import Records

# A save of several files, or a branch switch, should cost one run.
_LET_SAVES_FINISH = 0.01


class _Phase(Enum):
    AT_REST = auto()
    STARTING = auto()
    RUNNING = auto()
    # Kept from running again, to see whether its deps go on changing without it.
    HELD_BACK = auto()


class WatchedCommand:
    """Owns the watch on the deps, the run under way, and how the last one ended."""

    def __init__(self, resource: Resource, runtime: Runtime) -> None:
        self._resource, self._runtime = resource, runtime
        self._report = runtime.report_of(resource.name)
        self._files = runtime.watch.subscribe(self._on_change)
        self._inputs, self._own_writes = Inputs(), OwnWrites()
        self._deps: Deps | None = None
        self._recording: asyncio.Task[None] | None = None
        self._run: asyncio.Task[None] | None = None
        self._phase = _Phase.AT_REST
        # What has changed during this run, and whether it existed before.
        self._changed_in_run: dict[Path, bool] = {}
        self._saved_at_rest = asyncio.Event()
        self.has_changes = False
        self.failure = ""
        # What its runs have left running.
        self.background = Background()

    @property
    def is_running(self) -> bool:
        return self._phase is not _Phase.AT_REST

    def configure(self, resource: Resource, deps: Deps, *, is_new_command: bool) -> None:
        self._resource = resource
        if is_new_command:
            self.has_changes, self._own_writes = True, OwnWrites()
            self._report(self._own_writes_owner, [])
        # Each load brings its own ignore rules, which cannot be compared with the last.
        if deps is not self._deps:
            self._deps = deps
            self._recording = self._runtime.tasks.create_task(self._record(deps, self._recording))

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        """`work` raises Problem if it fails."""
        self._phase, self.has_changes = _Phase.STARTING, False
        self._run = self._runtime.tasks.create_task(self._run_once(work))

    def close(self) -> None:
        for task in filter(None, (self._run, self._recording)):
            task.cancel()
        self._files.close()
        self._runtime.tasks.create_task(self.background.end())
        self._report(self, [])
        self._report(self._own_writes_owner, [])

    @property
    def _own_writes_owner(self) -> object:
        return (self, "own writes")

    async def _record(self, deps: Deps, earlier: asyncio.Task[None] | None) -> None:
        def record() -> Inputs:
            inputs = Inputs()
            for path in deps.paths:
                inputs.add_tree(path, deps.ignore)
            return inputs

        if earlier:
            await earlier
        inputs = await off_loop(record)
        # The new record holds the saves so far, so only the old one can still tell of them.
        await self._files.catch_up()
        self._inputs = inputs
        self._files.follow(Records([inputs]))

    async def _run_once(self, work: Callable[[], Awaitable[None]]) -> None:
        await asyncio.sleep(_LET_SAVES_FINISH)
        if self._recording:
            await asyncio.shield(self._recording)
        self._phase, self._changed_in_run, started = _Phase.RUNNING, {}, time.monotonic()
        self._fail(None)
        try:
            await work()
        except Problem as problem:
            self._fail(problem.diagnostic)
        seconds = time.monotonic() - started
        await self._files.catch_up()
        if hold := self._judge_changes(seconds):
            self._phase = _Phase.HELD_BACK
            self._saved_at_rest.clear()
            await woken_within(self._saved_at_rest, hold)
        self._phase = _Phase.AT_REST
        self._runtime.on_change()

    def _judge_changes(self, seconds: float) -> float:
        """Returns how long to hold the next run back."""
        changed, name = self._changed_in_run, self._resource.name
        judgement = self._own_writes.judge(
            changed, seconds, changed.__getitem__, succeeded=not self.failure
        )
        self.has_changes |= bool(judgement.saves)
        concluded = Diagnostic(
            "own-writes",
            f"each run of {name} changes {judgement.written}, so that does not run it again",
            self._resource.where("deps"),
            help="take it out of `deps`, or ignore it",
        )
        self._report(self._own_writes_owner, [concluded] if judgement.written else [])
        return judgement.hold

    async def _on_change(self, paths: set[Path]) -> None:
        inputs = self._inputs
        existed = {path: inputs.existed(path) for path in paths}
        await off_loop(lambda: inputs.accept(paths))
        if self._phase is _Phase.RUNNING:
            self._changed_in_run = existed | self._changed_in_run
        elif paths:
            self._own_writes.saw_at_rest(paths)
            self._saved_at_rest.set()
            # A run that is only starting will see these.
            self.has_changes |= self._phase is not _Phase.STARTING
            self._runtime.on_change()

    def _fail(self, diagnostic: Diagnostic | None) -> None:
        self.failure = diagnostic.message if diagnostic else ""
        self._report(self, filter(None, [diagnostic]))
