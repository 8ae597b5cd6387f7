"""Keeping the wanted objects applied: in parallel within dependency order, each on its own."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping

from devloop.cluster.client import Client, Report
from devloop.cluster.live import Live
from devloop.cluster.order import TIERS, tier
from devloop.cluster.ownership import Owner
from devloop.cluster.record import Record
from devloop.cluster.slot import Services, Slot, Wanted
from devloop.manifests.objects import ObjectId
from devloop.model.events import Action, Withheld
from devloop.model.settings import Settings

# A slow object holds the later tiers back no longer than this.
_TIER_PATIENCE = 15.0


class Applier:
    def __init__(
        self,
        client: Client,
        owner: Owner,
        record: Record,
        settings: Settings,
        tasks: asyncio.TaskGroup,
        report: Report,
        on_action: Callable[[Action], None],
        on_change: Callable[[], None],
    ) -> None:
        self.on_change = on_change
        # By identity as rendered.
        self.slots: dict[ObjectId, Slot] = {}
        self._untried: list[set[Slot]] = [set() for _ in range(TIERS)]
        self._tier_done = [asyncio.Event() for _ in range(TIERS)]
        self.services = Services(
            client,
            owner,
            record,
            Live(client, owner, tasks, on_change),
            settings,
            tasks,
            report,
            on_action,
            self._woken,
            self._tried,
            self._earlier_tiers,
            lambda: [slot.wanted.manifest for slot in self.slots.values()],
        )

    def want(self, objects: Mapping[ObjectId, Wanted]) -> None:
        for written in self.slots.keys() - objects.keys():
            self.slots.pop(written).close()
        for written, wanted in objects.items():
            if (slot := self.slots.get(written)) is None:
                self.slots.setdefault(written, Slot(wanted, self.services)).wake()
                continue
            old, slot.wanted = slot.wanted, wanted
            is_same = (
                old.manifest is wanted.manifest or old.manifest.digest == wanted.manifest.digest
            )
            if not is_same or (old.resource, old.call) != (wanted.resource, wanted.call):
                slot.wake()

    def trigger(self, objects: Iterable[ObjectId]) -> None:
        for slot in filter(None, map(self.slots.get, objects)):
            slot.wake("rerun")

    def recreate(self) -> None:
        for slot in self.slots.values():
            if slot.needs_recreating:
                slot.wake("recreate")

    def confirm(self, items: Collection[Withheld]) -> None:
        for slot in self.slots.values():
            if slot.withheld in items:
                slot.confirm()

    @property
    def withheld(self) -> list[Withheld]:
        return [slot.withheld for slot in self.slots.values() if slot.withheld]

    @property
    def is_busy(self) -> bool:
        return any(self._untried)

    def _woken(self, slot: Slot) -> None:
        level = tier(slot.wanted.manifest.id)
        self._untried[level].add(slot)
        self._tier_done[level].clear()

    def _tried(self, slot: Slot) -> None:
        level = tier(slot.wanted.manifest.id)
        self._untried[level].discard(slot)
        if not self._untried[level]:
            self._tier_done[level].set()
        self.on_change()

    async def _earlier_tiers(self, slot: Slot) -> None:
        for level in range(tier(slot.wanted.manifest.id)):
            if self._untried[level]:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._tier_done[level].wait(), _TIER_PATIENCE)
