"""Keeping the wanted objects applied: in parallel within dependency order, each on its own."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping

from devloop.cluster.api.client import Client
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.live import Live
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.reconciler import ApplyContext, Intent, ObjectReconciler, Wanted
from devloop.cluster.apply.tier_queue import TierQueue
from devloop.diagnostics import Report
from devloop.manifests.objects import ObjectId
from devloop.model.events import Action, Withheld
from devloop.model.settings import Settings


class Applier:
    """Owns one reconciler for each wanted object, and passes the user's commands on to them."""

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
        # By identity as rendered.
        self.reconcilers: dict[ObjectId, ObjectReconciler] = {}
        self.context = ApplyContext(
            client=client,
            owner=owner,
            inventory=inventory,
            live=Live(client, owner, tasks, on_change),
            queue=TierQueue(),
            settings=settings,
            tasks=tasks,
            report=report,
            on_action=on_action,
            on_change=on_change,
            rendered=lambda: [each.wanted.manifest for each in self.reconcilers.values()],
        )

    def want(self, objects: Mapping[ObjectId, Wanted]) -> None:
        for written in self.reconcilers.keys() - objects.keys():
            self.reconcilers.pop(written).close()
        for written, wanted in objects.items():
            if reconciler := self.reconcilers.get(written):
                reconciler.want(wanted)
            else:
                self.reconcilers[written] = ObjectReconciler(wanted, self.context)
                self.reconcilers[written].wake()

    def trigger(self, objects: Iterable[ObjectId]) -> None:
        for reconciler in filter(None, map(self.reconcilers.get, objects)):
            reconciler.wake(Intent.RERUN)

    def recreate(self) -> None:
        for reconciler in self.reconcilers.values():
            if reconciler.needs_recreating:
                reconciler.wake(Intent.RECREATE)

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
        """Whether an object has work that it has not tried yet."""
        return not self.context.queue.is_empty

    async def until_idle(self) -> None:
        await self.context.queue.until_empty()
