"""Keeping the wanted objects applied: in parallel within dependency order, each on its own."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping

from devloop.cluster.api.client import Client
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.live import Live
from devloop.cluster.apply.order import TIERS, tier
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.reconciler import ObjectReconciler, Services, Wanted
from devloop.diagnostics import Report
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
        inventory: Inventory,
        settings: Settings,
        tasks: asyncio.TaskGroup,
        report: Report,
        on_action: Callable[[Action], None],
        on_change: Callable[[], None],
    ) -> None:
        self.on_change = on_change
        # By identity as rendered.
        self.reconcilers: dict[ObjectId, ObjectReconciler] = {}
        self._untried: list[set[ObjectReconciler]] = [set() for _ in range(TIERS)]
        self._tier_done = [asyncio.Event() for _ in range(TIERS)]
        self.services = Services(
            client,
            owner,
            inventory,
            Live(client, owner, tasks, on_change),
            settings,
            tasks,
            report,
            on_action,
            self._woken,
            self._tried,
            self._earlier_tiers,
            lambda: [reconciler.wanted.manifest for reconciler in self.reconcilers.values()],
        )

    def want(self, objects: Mapping[ObjectId, Wanted]) -> None:
        for written in self.reconcilers.keys() - objects.keys():
            self.reconcilers.pop(written).close()
        for written, wanted in objects.items():
            if (reconciler := self.reconcilers.get(written)) is None:
                self.reconcilers.setdefault(written, ObjectReconciler(wanted, self.services)).wake()
                continue
            old, reconciler.wanted = reconciler.wanted, wanted
            is_same = (
                old.manifest is wanted.manifest or old.manifest.digest == wanted.manifest.digest
            )
            if not is_same or (old.resource, old.call) != (wanted.resource, wanted.call):
                reconciler.wake()

    def trigger(self, objects: Iterable[ObjectId]) -> None:
        for reconciler in filter(None, map(self.reconcilers.get, objects)):
            reconciler.wake("rerun")

    def recreate(self) -> None:
        for reconciler in self.reconcilers.values():
            if reconciler.needs_recreating:
                reconciler.wake("recreate")

    def confirm(self, items: Collection[Withheld]) -> None:
        for reconciler in self.reconcilers.values():
            if reconciler.withheld in items:
                reconciler.confirm()

    @property
    def withheld(self) -> list[Withheld]:
        return [
            reconciler.withheld for reconciler in self.reconcilers.values() if reconciler.withheld
        ]

    @property
    def is_busy(self) -> bool:
        return any(self._untried)

    def _woken(self, reconciler: ObjectReconciler) -> None:
        level = tier(reconciler.wanted.manifest.id)
        self._untried[level].add(reconciler)
        self._tier_done[level].clear()

    def _tried(self, reconciler: ObjectReconciler) -> None:
        level = tier(reconciler.wanted.manifest.id)
        self._untried[level].discard(reconciler)
        if not self._untried[level]:
            self._tier_done[level].set()
        self.on_change()

    async def _earlier_tiers(self, reconciler: ObjectReconciler) -> None:
        for level in range(tier(reconciler.wanted.manifest.id)):
            if self._untried[level]:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._tier_done[level].wait(), _TIER_PATIENCE)
