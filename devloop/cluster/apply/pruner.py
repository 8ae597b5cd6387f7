"""Removing what has left the render, once it has stayed away."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable, Iterable

from devloop.cluster.api.client import ApiError
from devloop.cluster.apply.absence import Absent, Declaration, absences, possible_keys
from devloop.cluster.apply.applier import Applier
from devloop.cluster.apply.config_use import config_in_use
from devloop.cluster.apply.entries import CustomDeploy, Entry
from devloop.cluster.apply.order import removal_rank
from devloop.cluster.apply.removal import Removal, Remover, how_to_consent, removal_diagnostics
from devloop.diagnostics import Problem
from devloop.manifests.objects import ObjectId
from devloop.model.events import Action, Withheld

GRACE = 2.0
_LOOK_AGAIN = 1.0
_RETRY_WITHHELD = 30.0
_DEPARTED = "has left the Devfile, and its delete_cmd may delete data"


class Pruner:
    """Owns what is absent, since when, and what of that waits for consent.

    `declared` gives None whenever an absence would mean nothing: mid-save, or after a failure.
    """

    def __init__(
        self,
        applier: Applier,
        declared: Callable[[], Declaration | None],
        take_down: Callable[[CustomDeploy, Declaration], Awaitable[Removal]],
    ) -> None:
        self._applier, self._declared, self._take_down = applier, declared, take_down
        self._with = applier.services
        self._client, self._inventory = self._with.client, self._with.inventory
        self._woken = asyncio.Event()
        self._has_recovered = False
        self._absent_since: dict[ObjectId, float] = {}
        # Each with the time at which to look at it again.
        self._undeleted: dict[ObjectId, tuple[float, Removal]] = {}
        self._consented: set[ObjectId] = set()
        # Whether a deletion is still to come that waits for nothing but time.
        self.is_due = True

    @property
    def withheld(self) -> list[Withheld]:
        removals = (removal for _, removal in self._undeleted.values())
        return [Withheld("delete", r.key, r.reason) for r in removals if r.outcome == "withheld"]

    def wake(self) -> None:
        self.is_due = True
        self._woken.set()

    def reset(self) -> None:
        """The files were in flux, so every absence starts afresh."""
        self._absent_since.clear()
        self._consented.clear()

    def confirm(self, items: Iterable[Withheld]) -> None:
        """Consent counts once, and only for what is still withheld for the reason that was shown."""
        self._consented |= {item.id for item in set(items).intersection(self.withheld)}
        self.wake()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            await asyncio.sleep(0.1)  # applies come first
            try:
                again = await self._round()
            except (Problem, ApiError):  # the applier reports an unusable record
                self.is_due, again = False, _RETRY_WITHHELD
            self._applier.on_change()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(again):
                    await self._woken.wait()

    def _absent(self) -> Absent | None:
        if (declared := self._declared()) is None:
            return None
        # A manual resource still wants what its last trigger applied.
        also_wanted = possible_keys(self._applier.reconcilers, self._client.namespace)
        return absences(
            self._inventory, self._with.owner, self._client.namespace, declared, also_wanted
        )

    async def _round(self) -> float | None:
        """Returns how long to wait before the next one."""
        if not self._has_recovered:
            if self._applier.is_busy:
                return 0.1
            await self._inventory.recover()
            self._has_recovered = True
        if (absent := self._absent()) is None:
            return _LOOK_AGAIN
        await self._inventory.add(*absent.normally_empty)
        await self._inventory.drop(absent.obsolete)
        now, items = time.monotonic(), absent.items
        self._absent_since = {item.key: self._absent_since.get(item.key, now) for item in items}
        self._undeleted = {k: v for k, v in self._undeleted.items() if k in self._absent_since}
        self._consented &= self._absent_since.keys()
        due_at = {key: since + GRACE for key, since in self._absent_since.items()}
        waiting = [at for at in due_at.values() if at > now]
        due = [
            item for item in items if due_at[item.key] <= now and self._may_retry(item.key, absent)
        ]
        if due and self._applier.is_busy:
            return 0.1
        in_use = await self._in_use(due)
        await self._remove([item for item in due if item.key not in in_use])
        self._report(absent)
        self.is_due = bool(waiting) or self._woken.is_set()
        if waiting:
            return max(min(waiting) - now - 0.1, 0)
        return _LOOK_AGAIN if in_use else _RETRY_WITHHELD if self._undeleted else None

    def _may_retry(self, key: ObjectId, absent: Absent) -> bool:
        if key not in self._undeleted or key in self._consented:
            return True
        at, removal = self._undeleted[key]
        call_is_back = removal.reason == Absent.REASON and key not in absent.suspect
        return call_is_back or time.monotonic() > at

    def _report(self, absent: Absent) -> None:
        consent = how_to_consent(self._with.settings)
        removals = [removal for _, removal in self._undeleted.values()]
        found = removal_diagnostics([r for r in removals if r.reason != Absent.REASON], consent)
        if not self._with.settings.delete_data:
            found += absent.warnings(consent)
        self._with.report(self, found)

    async def _in_use(self, items: list[Entry | CustomDeploy]) -> set[ObjectId]:
        hashed = {item.key for item in items if item.key.unhashed != item.key}
        namespaces = {key.namespace for key in hashed}
        try:
            used = {home: await config_in_use(self._client, home) for home in namespaces}
        except ApiError:
            return hashed
        return {key for key in hashed if (key.kind, key.name) in used[key.namespace]}

    async def _remove(self, items: list[Entry | CustomDeploy]) -> None:
        if not items:
            return
        await self._inventory.read()  # a loop with other arguments may have added to it
        variant = self._with.owner.variant
        recorded: list[Entry | CustomDeploy] = [
            *self._inventory.applied,
            *self._inventory.all(CustomDeploy),
        ]
        others = {item.key for item in recorded if item.variant != variant}
        await self._inventory.drop(item for item in items if item.key in others)
        remover = Remover(self._client, self._with.owner, self._is_absent)
        ordered = sorted((item for item in items if item.key not in others), key=_rank)
        for _, group in itertools.groupby(ordered, _rank):
            if (absent := self._absent()) is None:
                return
            keys = {item.key for item in group}
            still_absent = [item for item in absent.items if item.key in keys]
            outcomes = await asyncio.gather(
                *(self._remove_one(remover, i, absent) for i in still_absent)
            )
            finished = [i for i, r in zip(still_absent, outcomes, strict=True) if r.is_final]
            for removal in outcomes:
                self._note(removal)
            # One that came back meanwhile has been applied again, and must stay recorded.
            wanted = possible_keys(self._applier.reconcilers, self._client.namespace)
            await self._inventory.drop(item for item in finished if item.key not in wanted)

    async def _remove_one(
        self, remover: Remover, item: Entry | CustomDeploy, absent: Absent
    ) -> Removal:
        consent = self._with.settings.delete_data or item.key in self._consented
        self._consented.discard(item.key)
        if isinstance(item, CustomDeploy):
            if consent:
                return await self._take_down(item, absent.declared)
            return Removal(item.key, "withheld", _DEPARTED)
        if item.key in absent.suspect and not consent:
            return Removal(item.key, "withheld", Absent.REASON)
        return await remover.remove(item, consent=consent)

    def _is_absent(self, key: ObjectId) -> bool:
        declared = self._declared()
        return declared is not None and key not in declared.objects

    def _note(self, removal: Removal) -> None:
        self._undeleted.pop(removal.key, None)
        if removal.outcome == "postponed":
            self.wake()
        elif not removal.is_final:
            self._undeleted[removal.key] = (time.monotonic() + _RETRY_WITHHELD, removal)
        elif removal.outcome != "gone":
            self._with.on_action(Action(removal.outcome, removal.key, removal.reason))


def _rank(item: Entry | CustomDeploy) -> int:
    return removal_rank(item.key)
