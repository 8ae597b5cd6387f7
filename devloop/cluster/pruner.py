"""Removing what has left the render, once it has stayed away."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Iterable

from devloop.cluster.applier import Applier
from devloop.cluster.client import ApiError
from devloop.cluster.guards import config_in_use
from devloop.cluster.order import removal_rank
from devloop.cluster.record import Entry
from devloop.cluster.removal import Removal, Remover, removal_diagnostics
from devloop.diagnostics import Problem
from devloop.manifests.objects import ObjectId
from devloop.model.events import Action

GRACE = 2.0
_LOOK_AGAIN = 1.0
_RETRY_WITHHELD = 30.0


def possible_keys(written: Iterable[ObjectId], namespace: str) -> set[ObjectId]:
    """Whatever each kind's scope turns out to be, so that no lookup can fail and cause a deletion."""
    return {
        ObjectId(group, kind, home, name)
        for group, kind, own, name in written
        for home in (own or namespace, "")
    }


class Pruner:
    """`rendered` gives None whenever an absence would mean nothing: mid-save, or after a failure."""

    def __init__(self, applier: Applier, rendered: Callable[[], Iterable[ObjectId] | None]) -> None:
        self._applier, self._rendered = applier, rendered
        self._with = applier.services
        self._client, self._record = self._with.client, self._with.record
        self._woken = asyncio.Event()
        self._absent_since: dict[str, float] = {}
        self._withheld: dict[str, tuple[float, Removal]] = {}
        # Whether a deletion is still to come that waits for nothing but time.
        self.is_due = True

    def wake(self) -> None:
        self.is_due = True
        self._woken.set()

    def reset(self) -> None:
        """The files were in flux, so every absence starts afresh."""
        self._absent_since.clear()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            await asyncio.sleep(0.1)  # applies come first
            again = await self._round()
            self._applier.on_change()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), again)

    def _absent(self) -> list[Entry] | None:
        if (rendered := self._rendered()) is None:
            return None
        present = possible_keys([*rendered, *self._applier.slots], self._client.namespace)
        ours = (e for e in self._record.entries.values() if e.variant == self._with.owner.variant)
        return [
            entry
            for entry in ours
            if entry.key not in present and not entry.is_elsewhere(self._client.namespace)
        ]

    async def _round(self) -> float | None:
        """Returns how long to wait before the next one."""
        if (absent := self._absent()) is None:
            return _LOOK_AGAIN
        now = time.monotonic()
        self._absent_since = {e.name: self._absent_since.get(e.name, now) for e in absent}
        self._withheld = {k: v for k, v in self._withheld.items() if k in self._absent_since}
        waiting = [e for e in absent if now - self._absent_since[e.name] < GRACE]
        due = [e for e in absent if e not in waiting and now > self._withheld.get(e.name, (0,))[0]]
        if due and self._applier.is_busy:
            return 0.1
        in_use = await self._in_use(due)
        with contextlib.suppress(Problem):  # the applier reports an unusable record
            await self._remove([entry for entry in due if entry not in in_use])
        self._with.report(self, removal_diagnostics([r for _, r in self._withheld.values()]))
        self.is_due = bool(waiting) or self._woken.is_set()
        if waiting:
            return max(
                min(self._absent_since.get(e.name, now) for e in waiting) + GRACE - now - 0.1, 0
            )
        return _LOOK_AGAIN if in_use else _RETRY_WITHHELD if self._withheld else None

    async def _in_use(self, entries: list[Entry]) -> list[Entry]:
        hashed = [entry for entry in entries if entry.key.unhashed != entry.key]
        namespaces = {entry.key.namespace for entry in hashed}
        try:
            used = {home: await config_in_use(self._client, home) for home in namespaces}
        except ApiError:
            return hashed
        return [e for e in hashed if (e.key.kind, e.key.name) in used[e.key.namespace]]

    async def _remove(self, entries: list[Entry]) -> None:
        if not entries:
            return
        await self._record.read()  # a loop with other arguments may have added to it
        others = {
            e.key for e in self._record.entries.values() if e.variant != self._with.owner.variant
        }
        await self._record.drop(entry for entry in entries if entry.key in others)
        remover = Remover(self._client, self._with.owner, self._with.settings.delete_data)
        ordered = sorted((e for e in entries if e.key not in others), key=_rank)
        for _, group in itertools.groupby(ordered, _rank):
            still_absent = set(self._absent() or ())
            removals = await asyncio.gather(
                *(remover.remove(e) for e in group if e in still_absent)
            )
            for removal in removals:
                self._withheld.pop(removal.entry.name, None)
                if not removal.is_final:
                    self._withheld[removal.entry.name] = (
                        time.monotonic() + _RETRY_WITHHELD,
                        removal,
                    )
                elif removal.outcome != "gone":
                    self._with.on_action(Action(removal.outcome, removal.entry.key, removal.reason))
            # One that came back meanwhile has been applied again, and must stay recorded.
            present = possible_keys(self._applier.slots, self._client.namespace)
            await self._record.drop(
                r.entry for r in removals if r.is_final and r.entry.key not in present
            )


def _rank(entry: Entry) -> int:
    return removal_rank(entry.key)
