"""A command that runs again when its deps change, as for a local resource or a custom deploy."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from enum import Enum, auto
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, Problem
from devloop.drivers.base import Runtime
from devloop.model.resources import Deps, Resource
from devloop.process import slow
from devloop.process.children import Background
from devloop.process.waiting import off_loop, woken_within
from devloop.watch.inputs import Inputs
from devloop.watch.own_writes import Judgement, OwnWrites
from devloop.watch.service import Records

# It raises Problem if it fails.
Work = Callable[[], Coroutine[Any, Any, None]]

# A save of several files, or a branch switch, should cost one run.
_LET_SAVES_FINISH = 0.01
# For this long after a run, a change may still be its doing, or that of the server that it started.
_AFTERMATH, _AFTERMATH_OF_A_SERVER = 0.15, 0.8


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
        self._inputs = Inputs()
        self._deps: Deps | None = None
        self._variables: dict[str, str] | None = None
        self._recording: asyncio.Task[None] | None = None

        self._phase = _Phase.AT_REST
        self._task: asyncio.Task[None] | None = None
        self._superseded = asyncio.Event()
        self.has_changes = False
        self.failure = ""
        # What its runs have left running.
        self.background = Background()

        # Evidence on what changes during its runs, and on the echoes that follow them: what its
        # server writes, or another resource that it has set off.
        self._own_writes, self._echoes = OwnWrites(), OwnWrites()
        # What has changed during this run, and whether it existed before.
        self._changed_in_run: dict[Path, bool] = {}
        # The resources whose writes may be why it runs next.
        self._caused_by: frozenset[str] = frozenset()
        self._saved_at_rest = asyncio.Event()

    @property
    def is_running(self) -> bool:
        return self._phase is not _Phase.AT_REST

    def configure(
        self, resource: Resource, deps: Deps, variables: dict[str, str], *, is_edited: bool
    ) -> None:
        """A new value of one of `variables` counts as an edit of the command."""
        has_new_variables = self._variables not in (None, variables)
        self._resource, self._variables = resource, variables
        if is_edited or has_new_variables:
            self._withdraw_conclusions()
            self._own_writes, self._echoes = OwnWrites(), OwnWrites()
            self.has_changes, self._caused_by = True, frozenset()
            if not resource.manual:
                self.supersede()
        # Each load brings its own ignore rules, which cannot be compared with the last.
        if deps is not self._deps:
            self._deps = deps
            self._recording = self._runtime.tasks.create_task(self._record(deps, self._recording))

    def start(self, work: Work, *, starts_server: bool = False) -> None:
        self._phase, self.has_changes = _Phase.STARTING, False
        self._superseded.clear()
        aftermath = _AFTERMATH_OF_A_SERVER if starts_server else _AFTERMATH
        self._task = self._runtime.tasks.create_task(self._run(work, aftermath))

    def supersede(self) -> None:
        """Another run is wanted. This one is stopped for it, but only once it counts as slow."""
        self._superseded.set()

    def close(self) -> None:
        for task in filter(None, (self._task, self._recording)):
            task.cancel()
        self._files.close()
        self._runtime.activity.end(self._resource.name)
        self._runtime.tasks.create_task(self.background.end())
        self._report(self, [])
        self._withdraw_conclusions()

    async def _record(self, deps: Deps, earlier: asyncio.Task[None] | None) -> None:
        def record() -> tuple[Inputs, set[Path]]:
            new, old = Inputs(), self._inputs
            for path in deps.paths:
                new.add_tree(path, deps.ignore)
            # The new record holds the saves so far, so only the old one can still tell of them.
            before = dict(old.in_trees)
            both = before.keys() | new.in_trees.keys()
            differing = {path for path in both if before.get(path) is not new.in_trees.get(path)}
            return new, old.changed(differing)

        if earlier:
            await earlier
        inputs, untold = await off_loop(record)
        self._note({path: self._inputs.existed(path) for path in untold})
        self._inputs = inputs
        self._files.follow(Records([inputs]))

    async def _run(self, work: Work, aftermath: float) -> None:
        await asyncio.sleep(_LET_SAVES_FINISH)
        if self._recording:
            await asyncio.shield(self._recording)
        name, activity = self._resource.name, self._runtime.activity
        activity.begin(name, self._caused_by)
        self._phase, self._changed_in_run, self._caused_by = _Phase.RUNNING, {}, frozenset()
        started = time.monotonic()
        self._fail(None)
        try:
            await self._unless_superseded(work)
        except Problem as problem:
            self._fail(problem.diagnostic)
        seconds = time.monotonic() - started
        await self._files.catch_up()
        activity.end(name, after=aftermath)
        changed, succeeded = self._changed_in_run, not self.failure
        judgement = self._own_writes.judge(
            changed, seconds, changed.__getitem__, succeeded=succeeded
        )
        self._conclude(self._own_writes, judgement)
        await self._come_to_rest(judgement.hold)

    async def _unless_superseded(self, work: Work) -> None:
        working, superseded = (
            asyncio.create_task(work()),
            asyncio.create_task(self._superseded.wait()),
        )
        name, log = self._resource.name, self._runtime.log
        try:
            await asyncio.wait([working], timeout=slow.AFTER)
            if not working.done():
                await log(name, f"still running after {slow.AFTER:g} s; a trigger starts it afresh")
                await asyncio.wait([working, superseded], return_when=asyncio.FIRST_COMPLETED)
        finally:
            superseded.cancel()
            working.cancel()
            await asyncio.wait([working])
        if working.cancelled():
            self.has_changes = True
            await log(name, "stopped, to run it again")
        else:
            working.result()

    async def _come_to_rest(self, hold: float) -> None:
        if hold:
            self._phase = _Phase.HELD_BACK
            self._saved_at_rest.clear()
            await woken_within(self._saved_at_rest, hold)
        self._phase = _Phase.AT_REST
        self._runtime.on_change()

    async def _on_change(self, paths: set[Path]) -> None:
        inputs = self._inputs
        existed = {path: inputs.existed(path) for path in paths}
        await off_loop(lambda: inputs.accept(paths))
        self._note(existed)

    def _note(self, changed: dict[Path, bool]) -> None:
        """Each path with whether it existed before."""
        if self._phase is _Phase.RUNNING:
            self._changed_in_run = changed | self._changed_in_run
            return
        # A run that is only starting will see these.
        if not changed or self._phase is _Phase.STARTING:
            return
        causes = self._runtime.activity.possible_causes()
        self._caused_by |= causes
        if self._resource.name in causes and self._phase is _Phase.AT_REST:
            self._note_echo(changed)
        else:
            for evidence in (self._own_writes, self._echoes):
                evidence.saw_at_rest(changed)
            self.has_changes = True
            self._saved_at_rest.set()
        self._runtime.on_change()

    def _note_echo(self, changed: dict[Path, bool]) -> None:
        # Echoes come in pieces, so one that is missing from this piece is not cleared by that.
        judgement = self._echoes.judge(changed, 0, changed.__getitem__, succeeded=False)
        self._conclude(self._echoes, judgement)
        if judgement.hold:
            self._phase = _Phase.HELD_BACK
            self._task = self._runtime.tasks.create_task(self._come_to_rest(judgement.hold))

    def _conclude(self, evidence: OwnWrites, judgement: Judgement) -> None:
        self.has_changes |= bool(judgement.saves)
        name = self._resource.name
        concluded = Diagnostic(
            "own-writes",
            f"each run of {name} changes {judgement.written}, so that does not run it again",
            self._resource.where("deps"),
            help="take it out of `deps`, or ignore it",
        )
        self._report(evidence, [concluded] if judgement.written else [])

    def _withdraw_conclusions(self) -> None:
        for evidence in (self._own_writes, self._echoes):
            self._report(evidence, [])

    def _fail(self, diagnostic: Diagnostic | None) -> None:
        self.failure = diagnostic.message if diagnostic else ""
        self._report(self, filter(None, [diagnostic]))
