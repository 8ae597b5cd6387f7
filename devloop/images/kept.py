"""One image in use: deciding between a sync and a build, and carrying that out."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, Problem, Report, listing, relative
from devloop.images.builder import Builder, Log
from devloop.images.containers import Container, Follower
from devloop.images.delivery import Delivery
from devloop.images.files import ImageFiles
from devloop.images.sync import Snapshot, differing, why_not_synced
from devloop.model.destination import Destination
from devloop.model.images import CustomBuild, Image, ImageState
from devloop.watch.writers import OwnWrites


@dataclass(frozen=True)
class Services:
    builder: Builder
    report: Report
    log: Log
    on_change: Callable[[], None]
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@dataclass(frozen=True)
class Version:
    """Everything that decides what an image holds, and where it goes."""

    chain: tuple[Image, ...]
    destination: Destination
    delivery: Delivery
    files: Snapshot

    def differs_only_in_files(self, other: "Version") -> bool:
        return replace(self, files=other.files) == other


class KeptImage:
    def __init__(self, chain: tuple[Image, ...], files: ImageFiles, services: Services) -> None:
        self.chain, self.files, self._services = chain, files, services
        self.automatic, self.triggered = True, False
        self.state = ImageState()
        # What was last acted on, what the last good image holds, and what containers should hold.
        self._accepted: Version | None = None
        self._built: Version | None = None
        self._goal: Snapshot = {}
        self._build: asyncio.Task[None] | None = None
        self._failure: Diagnostic | None = None
        self._warning: Diagnostic | None = None
        self._interrupted_by: set[Path] = set()
        self._own_writes = OwnWrites()
        self._written_by_build: set[Path] = set()
        self._running: set[Container] = set()
        self._followers: dict[Container, tuple[Follower, asyncio.Task[None]]] = {}

    def redefine(self, chain: tuple[Image, ...], files: ImageFiles) -> None:
        self.files, self._warning = files, None
        self.chain = chain
        self._set(phase="building" if self.automatic else self.state.phase)

    def consider(self, destination: Destination, delivery: Delivery) -> None:
        """Act on whatever has changed since the last call."""
        if self.files.snapshot is None:
            return
        version = Version(self.chain, destination, delivery, self.files.snapshot)
        triggered, self.triggered = self.triggered, False
        if self._accepted and self._is_current(self._accepted, version):
            if triggered:
                self._start_build(version, "asked for", force=True)
            self._set(pending=False)
            self._publish()
        elif self._accepted and not (self.automatic or triggered):
            self._set(pending=True)
        elif triggered or not self._must_finish(version):
            self._act(version)
            self._set(pending=False)

    def set_containers(self, running: set[Container]) -> None:
        self._running = running
        self._follow()
        self._publish()

    def close(self) -> None:
        self._cancel_build()
        for _, task in self._followers.values():
            task.cancel()
        self._services.report(self, [])

    def _is_current(self, known: Version, version: Version) -> bool:
        if not known.differs_only_in_files(version):
            return False
        return known.files is version.files or not self._changed(known, version)

    def _changed(self, known: Version, version: Version) -> set[Path]:
        return differing(known.files, version.files) - self._written_by_build

    def _must_finish(self, version: Version) -> bool:
        """A command that writes among its own deps would otherwise be interrupted for ever."""
        accepted = self._accepted
        runs_command = any(isinstance(image.build, CustomBuild) for image in self.chain)
        if not (
            self._build and runs_command and accepted and accepted.differs_only_in_files(version)
        ):
            return False
        changed = self._changed(accepted, version)
        again = changed <= self._interrupted_by
        self._interrupted_by |= changed
        return again

    def _act(self, version: Version) -> None:
        reason = self._reason_to_build(version)
        if reason is not None:
            self._start_build(version, reason)
            return
        self._cancel_build()
        self._accepted, self._goal, self._failure = version, version.files, None
        self._aim()
        self._publish()

    def _reason_to_build(self, version: Version) -> str | None:
        if self._built is None:
            return ""
        if not self._built.differs_only_in_files(version):
            return "its definition changed"
        changed, steps = self._changed(self._built, version), self.chain[-1].live_update
        if not changed:
            return None
        if not steps.syncs:
            return f"{listing(sorted(map(relative, changed)))} changed"
        idle = None if self._followers else "no container is running to sync into"
        return why_not_synced(steps, changed) or idle

    def _start_build(self, version: Version, reason: str, force: bool = False) -> None:
        self._cancel_build()
        self._accepted = version
        self._build = self._services.spawn(self._run_build(version, reason, force))
        self._set(phase="building", detail=reason)

    def _cancel_build(self) -> None:
        if self._build:
            self._build.cancel()
        self._build = None

    async def _run_build(self, version: Version, reason: str, force: bool) -> None:
        started = time.monotonic()
        try:
            version.delivery.check(version.chain[-1])
            await self._show(f"building: {reason}" if reason else "building")
            built = await self._services.builder.provide(version.chain, version.delivery, force)
        except Problem as problem:
            self._build, self._failure = None, problem.diagnostic
            self._publish()
            return
        self._blame(version, set(built.disturbed))
        unknown = dict.fromkeys(built.disturbed & version.files.keys(), "")
        self._built = self._accepted = replace(version, files={**version.files, **unknown})
        self._build, self._failure, self._goal = None, None, self._built.files
        how = "reused, since its inputs are unchanged" if built.reused else "built"
        self.state = replace(self.state, reference=built.reference)
        self._follow()
        self._aim()
        self._publish(how)
        await self._show(f"{built.reference} {how} ({time.monotonic() - started:.1f} s)")

    def _blame(self, version: Version, written: set[Path]) -> None:
        if not any(isinstance(image.build, CustomBuild) for image in version.chain):
            return
        self._written_by_build = self._own_writes.blame(written)
        self._interrupted_by = written
        if self._written_by_build:
            names = listing(sorted(map(relative, self._written_by_build)))
            self._warning = Diagnostic(
                "build-own-writes",
                f"each build of {self.chain[-1].name} changes {names}, so that does not build again",
                self.chain[-1].span,
                help="take the file out of `deps`, or list it in `ignore`",
            )

    def _follow(self) -> None:
        built, wanted = self._built, set()
        if built and built.chain[-1].live_update.syncs:
            wanted = {each for each in self._running if each.reference == self.state.reference}
        for container in self._followers.keys() - wanted:
            self._followers.pop(container)[1].cancel()
        for container in wanted - self._followers.keys():
            assert built
            image, shell = built.chain[-1], _shell(container, built.destination)
            held = {} if image.live_update.initial_sync else built.files
            follower = Follower(container, shell, image, held, self._show, self._on_outcome)
            follower.aim(image, self._goal)
            self._followers[container] = (follower, self._services.spawn(follower.run()))

    def _aim(self) -> None:
        assert self._built
        for follower, _ in self._followers.values():
            follower.aim(self._built.chain[-1], self._goal)

    def _on_outcome(self, follower: Follower) -> None:
        problem = follower.problem
        self._warning = problem if problem and problem.severity == "warning" else None
        built, accepted = self._built, self._accepted
        may_build = self._warning and not (self._build or self._failure)
        # Where the image is current already, another build would change nothing.
        if may_build and built and accepted and self._changed(built, accepted):
            self._start_build(accepted, "the sync failed")
        self._publish(None if problem else "synced")

    def _publish(self, detail: str | None = None) -> None:
        problems = [self._failure, *(follower.problem for follower, _ in self._followers.values())]
        errors = [found for found in problems if found and found.severity == "error"]
        self._services.report(self, filter(None, [self._warning, *errors]))
        if self._build or self._accepted is None:
            return
        if errors:
            self._set(phase="failed", detail=errors[0].message)
        elif self._accepted.chain == self.chain or not self.automatic:
            was_ready = self.state.phase == "ready"
            self._set(phase="ready", detail=detail or (self.state.detail if was_ready else ""))

    def _set(self, **changes: Any) -> None:
        old, self.state = self.state, replace(self.state, **changes)
        if self.state != old:
            self._services.on_change()

    async def _show(self, line: str) -> None:
        await self._services.log(self.chain[-1].name, line)


def _shell(container: Container, destination: Destination) -> list[str | Path]:
    """On the run's own cluster, even if the Devfile has set another KUBECONFIG."""
    shell = container.shell(destination)
    if destination.kubeconfig:
        shell.insert(shell.index("--"), f"--kubeconfig={destination.kubeconfig}")
    return shell
