"""Removing what has left the render, once it has stayed away."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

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
from devloop.process.waiting import woken_within

GRACE = 2.0
# Unless woken sooner, the first round leaves this long for the first applies to be asked for.
_FIRST_ROUND_AFTER = 0.1
_RETRY_IN_USE = 1.0
_RETRY_WITHHELD = 30.0
_DEPARTED = "has left the Devfile, and its delete_cmd may delete data"


@dataclass(frozen=True)
class _Undeleted:
    """An absent object that is withheld, blocked or could not be deleted."""

    removal: Removal
    retry_at: float


class Pruner:
    """Owns what is absent, since when, and what of that waits for consent.

    `declared` gives None whenever an absence would mean nothing: mid-save, or after a failure.
    Call `wake` when it gives something new.
    """

    def __init__(
        self,
        applier: Applier,
        declared: Callable[[], Declaration | None],
        take_down: Callable[[CustomDeploy, Declaration], Awaitable[Removal]],
    ) -> None:
        self._applier, self._declared, self._take_down = applier, declared, take_down
        self._context = applier.context
        self._client, self._inventory = self._context.client, self._context.inventory
        self._woken = asyncio.Event()
        self._has_recovered = False
        self._absent_since: dict[ObjectId, float] = {}
        self._undeleted: dict[ObjectId, _Undeleted] = {}
        self._consented: set[ObjectId] = set()
        # Whether a deletion is still to come that waits for nothing but time.
        self.is_due = True

    @property
    def withheld(self) -> list[Withheld]:
        removals = (each.removal for each in self._undeleted.values())
        return [Withheld("delete", r.key, r.reason) for r in removals if r.outcome == "withheld"]

    def wake(self) -> None:
        self.is_due = True
        self._woken.set()
        # Now, since it could leave again while the next round waits for the applier.
        if self._absent_since and (declared := self._declared()):
            for key in [key for key in self._absent_since if key in declared.objects]:
                del self._absent_since[key]

    def reset(self) -> None:
        """The files were in flux, so every absence starts afresh."""
        self._absent_since.clear()
        self._consented.clear()

    def confirm(self, items: Iterable[Withheld]) -> None:
        """Consent counts once, and only for what is still withheld for the reason that was shown."""
        self._consented |= {item.id for item in set(items).intersection(self.withheld)}
        self.wake()

    async def run(self) -> None:
        pause: float | None = _FIRST_ROUND_AFTER
        while True:
            await woken_within(self._woken, pause)
            await self._applier.until_idle()  # applies come first
            self._woken.clear()
            try:
                pause = await self._round()
            except (Problem, ApiError):  # the applier reports an unusable record
                self.is_due, pause = self._woken.is_set(), _RETRY_WITHHELD
            self._context.on_change()

    def _absent(self) -> Absent | None:
        if (declared := self._declared()) is None:
            return None
        # A manual resource still wants what its last trigger applied.
        also_wanted = possible_keys(self._applier.reconcilers, self._client.namespace)
        return absences(
            self._inventory, self._context.owner, self._client.namespace, declared, also_wanted
        )

    async def _round(self) -> float | None:
        """Returns how long to wait for the next one, or None if only a wake calls for it."""
        if not self._has_recovered:
            await self._inventory.recover()
            self._has_recovered = True
        if (absent := self._absent()) is None:
            return None
        self._track(absent)
        await self._inventory.add(*absent.normally_empty)
        await self._inventory.drop(absent.obsolete)

        now = time.monotonic()
        grace_ends = {key: since + GRACE for key, since in self._absent_since.items()}
        in_grace = [end for end in grace_ends.values() if end > now]
        overdue = {key for key, end in grace_ends.items() if end <= now}
        due = [i for i in absent.items if i.key in overdue and self._may_retry(i.key, absent)]
        if due and self._applier.is_busy:
            return 0
        in_use = await self._in_use(due)
        await self._remove([item for item in due if item.key not in in_use])
        self._report(absent)

        self.is_due = bool(in_grace) or self._woken.is_set()
        if in_grace:
            return min(in_grace) - time.monotonic()
        if in_use:
            return _RETRY_IN_USE
        return _RETRY_WITHHELD if self._undeleted else None

    def _track(self, absent: Absent) -> None:
        """Start the grace of each new absence, and forget whatever is no longer absent."""
        now, keys = time.monotonic(), {item.key for item in absent.items}
        self._absent_since = {key: self._absent_since.get(key, now) for key in keys}
        self._undeleted = {key: each for key, each in self._undeleted.items() if key in keys}
        self._consented &= keys

    def _may_retry(self, key: ObjectId, absent: Absent) -> bool:
        if (undeleted := self._undeleted.get(key)) is None or key in self._consented:
            return True
        call_is_back = undeleted.removal.reason == Absent.REASON and key not in absent.suspect
        return call_is_back or time.monotonic() > undeleted.retry_at

    def _report(self, absent: Absent) -> None:
        consent = how_to_consent(self._context.settings)
        removals = [each.removal for each in self._undeleted.values()]
        found = removal_diagnostics([r for r in removals if r.reason != Absent.REASON], consent)
        if not self._context.settings.delete_data:
            found += absent.warnings(consent)
        self._context.report(self, found)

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
        variant = self._context.owner.variant
        recorded: list[Entry | CustomDeploy] = [
            *self._inventory.applied,
            *self._inventory.all(CustomDeploy),
        ]
        others = {item.key for item in recorded if item.variant != variant}
        await self._inventory.drop(item for item in items if item.key in others)
        remover = Remover(self._client, self._context.owner, self._is_absent)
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
        consent = self._context.settings.delete_data or item.key in self._consented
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
            self._undeleted[removal.key] = _Undeleted(removal, time.monotonic() + _RETRY_WITHHELD)
        elif removal.outcome != "gone":
            self._context.on_action(Action(removal.outcome, removal.key, removal.reason))


def _rank(item: Entry | CustomDeploy) -> int:
    return removal_rank(item.key)
