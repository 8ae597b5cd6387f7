"""Keeping the files of one running container up to date."""

import asyncio
import re
import shlex
import time
from collections.abc import Callable, Collection
from pathlib import Path

from devloop.diagnostics import Diagnostic, count
from devloop.images.channel import Channel, ChannelClosed, open_channel
from devloop.images.containers import Cluster, Container
from devloop.images.sync import remote_path, runs_for, sync_for, transfer_of
from devloop.images.sync_mark import SyncMark
from devloop.model.images import Image, Run
from devloop.process.children import OnLine

# The last pause outlasts the delay with which a pod reports that its container has ended.
_PAUSES = (0, 1.5)
_LACKS_A_PROGRAM = r"executable file.* not found|it has no "
_REMOVED_AT_ONCE = 200


class _Refused(Exception):
    """The connection works, but the files could not be written."""


class Follower:
    """Owns the shell in one container, and the copies and steps that it is still owed."""

    def __init__(
        self,
        container: Container,
        cluster: Cluster,
        image: Image,
        files: Collection[Path],
        show: OnLine,
        on_outcome: Callable[["Follower"], None],
    ) -> None:
        """`files` are the image's files at any time. `on_outcome` follows each attempt."""
        self.image = image
        self.problem: Diagnostic | None = None
        self._container, self._shell = container, container.shell(cluster.destination)
        self._mark = SyncMark(container, cluster)
        self._files, self._show, self._on_outcome = files, show, on_outcome
        self._to_copy: set[Path] = set()
        self._being_copied: set[Path] = set()
        # Of those, the ones that may differ from the image's.
        self._to_mark: set[Path] = set()
        # Synced files whose run steps have not succeeded yet.
        self._owed: set[Path] = set()
        self._moved = asyncio.Event()

    @property
    def is_behind(self) -> bool:
        return bool(self._to_copy or self._being_copied)

    def sync(self, paths: Collection[Path]) -> None:
        self._to_copy.update(paths)
        self._to_mark.update(paths)
        self._moved.set()

    def sync_everything(self) -> None:
        self._to_copy.update(self._files)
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
                if self.is_behind or self._owed:
                    self._report(self._impossible(str(error)))
                await self._moved.wait()

    async def _catch_up(self, channel: Channel) -> None:
        steps, started = self.image.live_update, time.monotonic()
        # What an attempt has left unfinished may hold anything.
        paths, self._to_copy = self._to_copy | self._being_copied, set()
        changed = self._being_copied = {path for path in paths if sync_for(steps, path)}
        if not changed and not self._owed:
            return
        marked, self._to_mark = self._to_mark, set()
        remotes = {remote_path(sync, path) for path in marked if (sync := sync_for(steps, path))}
        # Side by side, so that the save does not wait for the API server.
        marking = asyncio.create_task(self._mark.add(remotes))
        try:
            await self._copy(channel, changed)
            self._being_copied = set()
        finally:
            await marking
        self._owed |= changed
        took = round((time.monotonic() - started) * 1000)
        await self._show(f"synced {count(len(changed), 'file')} to {self._container} in {took} ms")
        for step in runs_for(self.image.live_update, self._owed):
            if failure := await self._run_step(channel, step):
                self._report(failure)
                return
        self._owed.clear()
        self._report(None)

    async def _copy(self, channel: Channel, changed: set[Path]) -> None:
        try:
            transfer = await asyncio.to_thread(
                transfer_of, self.image.live_update, changed, self._files
            )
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
            f"{shown} {finished.ending} in {self.image.name}",
            step.span,
            notes=(f"in {self._container}", *finished.stderr.splitlines()),
            help="correct the command or the files that it uses, and save",
        )

    def _impossible(self, reason: str) -> Diagnostic:
        return Diagnostic(
            "live-update-impossible",
            f"files cannot be synced into {self.image.name}, so it is built again",
            self.image.span,
            notes=(f"in {self._container}", *reason.splitlines()),
            help="the container needs sh and tar, and a user who may write where sync() points",
        )

    def _report(self, problem: Diagnostic | None) -> None:
        self.problem = problem
        self._on_outcome(self)
