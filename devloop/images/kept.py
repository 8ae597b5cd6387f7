"""One image in use: deciding between a sync and a build, and carrying that out."""

import asyncio
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, Problem, Report, listing, relative
from devloop.images.builder import Builder, Built, Log
from devloop.images.changes import Changes
from devloop.images.containers import Cluster, Container
from devloop.images.delivery import Delivery
from devloop.images.replicas import Replicas, Spawn
from devloop.images.sync import why_not_synced
from devloop.images.watched import WatchedFiles
from devloop.model.images import CustomBuild, Image, ImageState
from devloop.process.waiting import woken_within
from devloop.watch.inputs import Ignore
from devloop.watch.own_writes import Judgement, OwnWrites
from devloop.watch.service import WatchService


@dataclass(frozen=True)
class Definition:
    """Everything but its files that decides what an image holds, and where it goes."""

    chain: tuple[Image, ...]
    cluster: Cluster
    delivery: Delivery

    @property
    def runs_a_command(self) -> bool:
        return any(isinstance(image.build, CustomBuild) for image in self.chain)


@dataclass(frozen=True)
class _Version:
    """A definition at one moment, and how the files have changed since."""

    definition: Definition
    changes: Changes


class _Phase(Enum):
    AT_REST = auto()
    # A save cancels the build.
    BUILDING = auto()
    # A command that writes among its own deps would be cancelled for ever, so a save waits.
    BUILDING_TO_THE_END = auto()
    # Kept from building again, to see whether its deps go on changing without the command.
    HELD_BACK = auto()


class KeptImage:
    """Owns an image's watch, its build under way, its replicas, and the `state` that they give."""

    def __init__(
        self,
        name: str,
        watch: WatchService,
        builder: Builder,
        spawn: Spawn,
        report: Report,
        log: Log,
        on_change: Callable[[], None],
    ) -> None:
        self._name, self._builder, self._spawn = name, builder, spawn
        self._report, self._log, self._on_change = report, log, on_change
        self.state = ImageState()
        self._files = WatchedFiles(watch, self._on_files_changed)
        self._digests = self._files.digests
        self._watching = spawn(self._files.run())
        self._replicas = Replicas(self._digests.current, spawn, self._show, self._on_sync_outcome)

        self._definition: Definition | None = None
        self._is_automatic, self._is_triggered = True, False
        # What was last acted on, and what the last good image holds.
        self._accepted: _Version | None = None
        self._built: _Version | None = None
        # Since the last sync or good build. None before the first.
        self._undelivered: Changes | None = None

        self._phase = _Phase.AT_REST
        self._build: asyncio.Task[None] | None = None
        self._failure: Diagnostic | None = None
        self._sync_warning: Diagnostic | None = None

        self._own_writes, self._judgement = OwnWrites(), Judgement()
        # What has changed during this build, and whether it existed before.
        self._changed_in_build: dict[Path, bool] = {}
        self._saved_at_rest = asyncio.Event()

    def watch(self, chain: tuple[Image, ...], unwatched: Ignore) -> None:
        self._files.configure(chain, unwatched)

    def define(self, definition: Definition, *, automatic: bool) -> None:
        if definition != self._definition:
            self._own_writes, self._judgement = OwnWrites(), Judgement()
            self._sync_warning = None
        # Also when it is equal, since its lines in the Devfile may have moved.
        self._definition, self._is_automatic = definition, automatic
        self._reconcile()

    def trigger(self) -> None:
        self._is_triggered = True
        self._reconcile()

    def set_containers(self, containers: Collection[Container]) -> None:
        self._replicas.set_containers(containers)
        self._publish()

    def close(self) -> None:
        self._definition = None
        self._cancel_build()
        self._watching.cancel()
        self._files.close()
        self._replicas.close()
        self._report(self, [])

    @property
    def _is_redefined(self) -> bool:
        return self._accepted is None or self._accepted.definition != self._definition

    @property
    def _has_news(self) -> bool:
        return self._is_redefined or bool(self._accepted and self._accepted.changes.paths)

    @property
    def _may_act(self) -> bool:
        return self._is_automatic or self._is_triggered or self._accepted is None

    def _on_files_changed(self, existed: dict[Path, bool]) -> None:
        if self._phase in (_Phase.BUILDING, _Phase.BUILDING_TO_THE_END):
            self._changed_in_build = existed | self._changed_in_build
        elif existed:
            self._own_writes.saw_at_rest(existed)
            self._saved_at_rest.set()
        self._reconcile()

    def _reconcile(self) -> None:
        if self._definition and self._files.is_recorded and self._may_act:
            is_triggered, self._is_triggered = self._is_triggered, False
            saves_wait = self._phase in (_Phase.BUILDING_TO_THE_END, _Phase.HELD_BACK)
            if self._has_news and (is_triggered or self._is_redefined or not saves_wait):
                self._act(self._definition)
            elif is_triggered:
                self._start_build(self._definition, "asked for", force=True)
        self._publish()

    def _act(self, definition: Definition) -> None:
        if (reason := self._reason_to_build(definition)) is not None:
            self._start_build(definition, reason)
            return
        assert self._built and self._undelivered
        self._cancel_build()
        self._replicas.sync(self._undelivered.paths, self._built.changes.paths)
        self._accepted = _Version(definition, self._digests.since_now())
        self._undelivered, self._failure = self._digests.since_now(), None

    def _reason_to_build(self, definition: Definition) -> str | None:
        if self._built is None or self._undelivered is None:
            return ""
        if self._built.definition != definition:
            return "its definition changed"
        changed, steps = self._built.changes.paths, definition.chain[-1].live_update
        if not changed:
            return None
        if not steps.syncs:
            return f"{listing(sorted(map(relative, changed)))} changed"
        idle = None if self._replicas.can_sync else "no container is running to sync into"
        return why_not_synced(steps, changed & self._undelivered.paths) or idle

    def _start_build(self, definition: Definition, reason: str, force: bool = False) -> None:
        may_write_its_deps = definition.runs_a_command and self._changed_in_build
        self._cancel_build()
        self._phase = _Phase.BUILDING_TO_THE_END if may_write_its_deps else _Phase.BUILDING
        self._accepted = version = _Version(definition, self._digests.since_now())
        self._changed_in_build = {}
        self._build = self._spawn(self._run_build(version, reason, force))
        self._set(phase="building", detail=reason)

    def _cancel_build(self) -> None:
        if self._build:
            self._build.cancel()
        self._phase, self._build = _Phase.AT_REST, None

    async def _run_build(self, version: _Version, reason: str, force: bool) -> None:
        definition, started = version.definition, time.monotonic()
        chain, delivery, built = definition.chain, definition.delivery, None
        try:
            delivery.check(chain[-1])
            await self._show(f"building: {reason}" if reason else "building")
            built = await self._builder.provide(chain, self._files.read, delivery, force)
            failure = None
        except Problem as problem:
            failure = problem.diagnostic
        seconds, disturbed = time.monotonic() - started, built.disturbed if built else frozenset()
        if disturbed or definition.runs_a_command:
            self._phase = _Phase.BUILDING_TO_THE_END
            # Shielded, since the look may serve the build that takes this one's place.
            await asyncio.shield(self._files.catch_up(disturbed))
        version.changes.doubt(path for path in disturbed if path in self._digests.current)
        if definition.runs_a_command:
            changed = self._changed_in_build
            self._judgement = self._own_writes.judge(
                changed, seconds, changed.__getitem__, succeeded=built is not None
            )
            version.changes.accept(self._judgement.own)
        self._phase, self._failure = _Phase.HELD_BACK, failure
        self._saved_at_rest.clear()
        how = "reused, since its inputs are unchanged" if built and built.reused else "built"
        if built:
            self._deliver(version, built)
            await self._show(f"{built.reference} {how} ({seconds:.1f} s)")
        if self._judgement.hold:
            await woken_within(self._saved_at_rest, self._judgement.hold)
        self._phase, self._build = _Phase.AT_REST, None
        self._publish(how if built else None)
        self._reconcile()

    def _deliver(self, version: _Version, built: Built) -> None:
        definition = version.definition
        changed = self._undelivered.paths if self._undelivered else ()
        self._built = _Version(definition, self._digests.copy_of(version.changes))
        self._undelivered = self._digests.copy_of(version.changes)
        self.state = replace(self.state, reference=built.reference)
        self._replicas.set_image(definition.chain[-1], built.reference, definition.cluster, changed)

    def _on_sync_outcome(self, problem: Diagnostic | None) -> None:
        self._sync_warning = problem if problem and problem.severity == "warning" else None
        may_build = self._sync_warning and self._phase is _Phase.AT_REST and not self._failure
        # Where the image is current already, another build would change nothing.
        if may_build and self._accepted and self._replicas.synced:
            self._start_build(self._accepted.definition, "the sync failed")
        self._publish(None if problem else "synced")

    def _publish(self, detail: str | None = None) -> None:
        if self._definition is None:
            return
        found = (self._sync_warning, self._own_writes_warning(), self._failure)
        problems = [*filter(None, found), *self._replicas.problems]
        errors = [each for each in problems if each.severity == "error"]
        self._report(self, problems)
        self._set(pending=self._has_news and not self._may_act)
        is_due = self._is_triggered or (self._has_news and self._may_act)
        if self._phase is not _Phase.AT_REST:
            return
        if is_due and (self._is_triggered or self._is_redefined or not self._replicas.can_sync):
            self._set(phase="building", detail="")
        elif errors:
            self._set(phase="failed", detail=errors[0].message)
        elif self._replicas.is_restoring:
            self._set(phase="building", detail="undoing the syncs of an earlier run")
        else:
            was_ready = self.state.phase == "ready"
            self._set(phase="ready", detail=detail or (self.state.detail if was_ready else ""))

    def _own_writes_warning(self) -> Diagnostic | None:
        if not (self._definition and (written := self._judgement.written)):
            return None
        return Diagnostic(
            "build-own-writes",
            f"each build of {self._name} changes {written}, so that does not build again",
            self._definition.chain[-1].span,
            help="take the file out of `deps`, or list it in `ignore`",
        )

    def _set(self, **changes: Any) -> None:
        old, self.state = self.state, replace(self.state, **changes)
        if self.state != old:
            self._on_change()

    async def _show(self, line: str) -> None:
        await self._log(self._name, line)
