"""Running containers, and keeping the files of one up to date."""

import asyncio
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics import Diagnostic, count
from devloop.images.channel import Channel, ChannelClosed, open_channel
from devloop.images.sync import Snapshot, differing, runs_for, sync_for, transfer_of
from devloop.manifests.objects import Object, dig
from devloop.model.destination import Destination
from devloop.model.images import Image, Run
from devloop.process.children import OnLine

# The last pause outlasts the delay with which a pod reports that its container has ended.
_PAUSES = (0, 1.5)
_LACKS_A_PROGRAM = r"executable file.* not found|it has no "
_REMOVED_AT_ONCE = 200


@dataclass(frozen=True)
class Container:
    namespace: str
    pod: str
    name: str
    # New after each restart, when the container's files are those of the image again.
    id: str
    reference: str

    def __str__(self) -> str:
        return f"{self.pod}/{self.name}"

    def shell(self, destination: Destination) -> list[str | Path]:
        where = [f"--context={destination.context}", f"--namespace={self.namespace}"]
        target = [f"--container={self.name}", f"pod/{self.pod}"]
        return [destination.kubectl, "exec", "-i", *where, *target, "--", "sh"]


def running_containers(pods: Iterable[Object]) -> Iterator[Container]:
    for pod in (pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp")):
        place = (dig(pod, "metadata", "namespace") or "default", dig(pod, "metadata", "name"))
        for group in ("initContainer", "container"):
            # The status may give another name of the same image.
            images = {c["name"]: c.get("image", "") for c in dig(pod, "spec", f"{group}s") or ()}
            for status in dig(pod, "status", f"{group}Statuses") or ():
                if dig(status, "state", "running") is not None:
                    name = status["name"]
                    yield Container(*place, name, status.get("containerID", ""), images[name])


class _Refused(Exception):
    """The connection works, but the files could not be written."""


class Follower:
    """Brings one container to whatever `aim` was last given. `on_outcome` follows each attempt."""

    def __init__(
        self,
        container: Container,
        shell: list[str | Path],
        image: Image,
        held: Snapshot,
        show: OnLine,
        on_outcome: Callable[["Follower"], None],
    ) -> None:
        self.problem: Diagnostic | None = None
        self._container, self._shell, self._image = container, shell, image
        self._show, self._on_outcome = show, on_outcome
        self._held = self._goal = held
        # Synced files whose run steps have not succeeded yet.
        self._owed: set[Path] = set()
        self._moved = asyncio.Event()

    def aim(self, image: Image, goal: Snapshot) -> None:
        self._image, self._goal = image, goal
        self._moved.set()

    async def run(self) -> None:
        pauses = list(_PAUSES)
        while True:
            try:
                async with open_channel(self._shell) as channel:
                    while True:
                        self._moved.clear()
                        await self._catch_up(channel)
                        pauses = list(_PAUSES)
                        await self._moved.wait()
            except (ChannelClosed, _Refused) as error:
                may_pass = not (
                    isinstance(error, _Refused) or re.search(_LACKS_A_PROGRAM, str(error))
                )
                if may_pass and pauses:
                    await asyncio.sleep(pauses.pop(0))
                    continue
                self._moved.clear()
                if self._behind(self._goal) or self._owed:
                    self._report(self._impossible(str(error)))
                await self._moved.wait()

    def _behind(self, goal: Snapshot) -> set[Path]:
        steps = self._image.live_update
        return {path for path in differing(self._held, goal) if sync_for(steps, path)}

    async def _catch_up(self, channel: Channel) -> None:
        goal, started = self._goal, time.monotonic()
        changed = self._behind(goal)
        if not changed and not self._owed:
            return
        # Until the copy has succeeded, these files may hold anything.
        self._held = {**self._held, **dict.fromkeys(changed, "")}
        await self._copy(channel, changed, goal)
        self._held = goal
        self._owed |= changed
        took = round((time.monotonic() - started) * 1000)
        await self._show(f"synced {count(len(changed), 'file')} to {self._container} in {took} ms")
        for step in runs_for(self._image.live_update, self._owed):
            if failure := await self._run_step(channel, step):
                self._report(failure)
                return
        self._owed.clear()
        self._report(None)

    async def _copy(self, channel: Channel, changed: set[Path], goal: Snapshot) -> None:
        try:
            transfer = await asyncio.to_thread(transfer_of, self._image.live_update, changed, goal)
        except OSError as error:
            raise _Refused(error) from None
        results = []
        for start in range(0, len(transfer.removed), _REMOVED_AT_ONCE):
            paths = transfer.removed[start : start + _REMOVED_AT_ONCE]
            results.append(await channel.run(shlex.join(["rm", "-rf", *paths])))
        if transfer.archive:
            results.append(await channel.feed("tar -xpf - -C /", transfer.archive))
        for finished in results:
            if finished.code:
                raise _Refused(finished.stderr)

    async def _run_step(self, channel: Channel, step: Run) -> Diagnostic | None:
        if not step.echo_off:
            await self._show(f"$ {step.command}")
        finished = await channel.run(shlex.join(step.command.argv), self._show)
        if not finished.code:
            return None
        shown = "a run() step" if step.echo_off else f"`{step.command}`"
        return Diagnostic(
            "live-update-failed",
            f"{shown} {finished.ending} in {self._image.name}",
            step.span,
            notes=(f"in {self._container}", *finished.stderr.splitlines()),
            help="correct the command or the files that it uses, and save",
        )

    def _impossible(self, reason: str) -> Diagnostic:
        return Diagnostic(
            "live-update-impossible",
            f"files cannot be synced into {self._image.name}, so it is built again",
            self._image.span,
            notes=(f"in {self._container}", *reason.splitlines()),
            help="the container needs sh and tar, and a user who may write where sync() points",
        )

    def _report(self, problem: Diagnostic | None) -> None:
        self.problem = problem
        self._on_outcome(self)
