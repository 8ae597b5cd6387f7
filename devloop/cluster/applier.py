"""Keeping each wanted object applied: in parallel within dependency order, each on its own."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from devloop.cluster import rejection
from devloop.cluster.apply import Applied, Apply, NeedsRecreating
from devloop.cluster.client import ApiError, Client, Report
from devloop.cluster.informer import Informer
from devloop.cluster.live import Live
from devloop.cluster.order import tier
from devloop.cluster.ownership import DIGEST, Owner, annotation, is_current
from devloop.cluster.readiness import has_finished
from devloop.cluster.record import Entry, Record
from devloop.cluster.trouble import Retry, immutable_diagnostic, unknown_kind, waiting_diagnostic
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.objects import Manifest, Object, ObjectId, dig
from devloop.manifests.workloads import rolls_out, runs_once
from devloop.model.config import Origin
from devloop.model.events import Action
from devloop.model.settings import Settings

_LONGEST_PAUSE = 5.0
_MENTION_WAIT_AFTER = 3.0
# A slow object holds the later tiers back no longer than this.
_TIER_PATIENCE = 15.0


@dataclass(frozen=True)
class Wanted:
    manifest: Manifest
    resource: str
    origin: Origin = field(compare=False)


@dataclass(eq=False)
class Slot:
    wanted: Wanted
    phase: Literal["applying", "applied", "failed"] = "applying"
    detail: str = ""
    # Where it is in the cluster, once its kind is known.
    key: ObjectId | None = None
    informer: Informer | None = None
    # What the next attempt must do even if the object looks current.
    order: Literal["", "apply", "rerun", "recreate"] = ""
    needs_recreating: bool = False
    finished: str = ""
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None

    @property
    def live(self) -> Object | None:
        known = self.informer and self.key and self.informer.objects.get(self.key[2:])
        return known or None


@dataclass
class Applier:
    client: Client
    owner: Owner
    record: Record
    settings: Settings
    tasks: asyncio.TaskGroup
    report: Report
    on_action: Callable[[Action], None]
    on_change: Callable[[], None]

    def __post_init__(self) -> None:
        # By identity as rendered, and as resolved.
        self.slots: dict[ObjectId, Slot] = {}
        self._by_key: dict[ObjectId, Slot] = {}
        self._live = Live(self.client, self.owner, self.tasks, self._live_changed)
        self._untried: list[set[Slot]] = [set() for _ in range(4)]
        self._tier_done = [asyncio.Event() for _ in range(4)]

    def want(self, objects: Mapping[ObjectId, Wanted]) -> None:
        for written in self.slots.keys() - objects.keys():
            self._forget(self.slots.pop(written))
        for written, wanted in objects.items():
            slot = self.slots.get(written)
            if slot is None:
                self._wake(self.slots.setdefault(written, Slot(wanted)))
                continue
            old, slot.wanted = slot.wanted, wanted
            if old != wanted and (old.manifest.digest, old.resource) != (
                wanted.manifest.digest,
                wanted.resource,
            ):
                self._wake(slot)

    def trigger(self, objects: Iterable[ObjectId]) -> None:
        for slot in filter(None, map(self.slots.get, objects)):
            self._wake(slot, "rerun" if slot.phase == "applied" else "apply")

    def recreate(self) -> None:
        for slot in self.slots.values():
            if slot.needs_recreating:
                self._wake(slot, "recreate")

    @property
    def is_busy(self) -> bool:
        return any(self._untried)

    def _forget(self, slot: Slot) -> None:
        if slot.task:
            slot.task.cancel()
        if slot.key and self._by_key.get(slot.key) is slot:
            del self._by_key[slot.key]
        self._tried(slot)
        self.report(slot, [])

    def _wake(self, slot: Slot, order: Literal["", "apply", "rerun", "recreate"] = "") -> None:
        slot.phase, slot.detail, slot.order = "applying", "", order or slot.order
        level = tier(slot.wanted.manifest.id)
        self._untried[level].add(slot)
        self._tier_done[level].clear()
        slot.woken.set()
        if slot.task is None or slot.task.done():
            slot.task = self.tasks.create_task(self._keep_trying(slot))

    def _tried(self, slot: Slot) -> None:
        level = tier(slot.wanted.manifest.id)
        self._untried[level].discard(slot)
        if not self._untried[level]:
            self._tier_done[level].set()
        self.on_change()

    async def _keep_trying(self, slot: Slot) -> None:
        """A request is never abandoned for a newer one, which it could otherwise overtake."""
        since = time.monotonic()
        while True:
            slot.woken.clear()
            wanted, retry = slot.wanted, False
            try:
                problems = await self._attempt(slot, wanted)
            except Retry as wait:
                waited, retry = time.monotonic() - since, True
                slot.detail = wait.reason
                is_long = waited > _MENTION_WAIT_AFTER or wait.fatal
                problems = (
                    [wait.fatal or waiting_diagnostic(wanted.manifest, wanted.origin, wait)]
                    if is_long
                    else []
                )
            if slot.woken.is_set():
                since = time.monotonic()
                continue
            errors = [problem for problem in problems if problem.severity == "error"]
            slot.phase = "failed" if errors else "applying" if retry else "applied"
            slot.detail = errors[0].message if errors else slot.detail if retry else ""
            self.report(slot, problems)
            self._tried(slot)
            if not retry:
                return
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(
                    min(0.05 + (time.monotonic() - since) / 5, _LONGEST_PAUSE)
                ):
                    await slot.woken.wait()

    async def _attempt(self, slot: Slot, wanted: Wanted) -> list[Diagnostic]:
        """Raises Retry for what may pass by itself."""
        manifest, apply = wanted.manifest, None
        try:
            apply, live = await self._prepare(slot, wanted)
            if apply is None:
                return []
            await self._earlier_tiers(slot)
            order, slot.needs_recreating = slot.order, False
            if order == "rerun" and live and runs_once(manifest.id):
                applied = await apply.recreate(live)
            else:
                if order == "rerun" and live and rolls_out(manifest.id):
                    await apply.restart()
                may_recreate = order == "recreate" or self.settings.recreate
                applied = await apply.run(live, may_recreate, self.settings.delete_data)
        except NeedsRecreating as needed:
            slot.needs_recreating, slot.order = not needed.obstacle, ""
            return [immutable_diagnostic(manifest, wanted.origin, needed)]
        except Problem as problem:
            raise Retry(problem.diagnostic.message, problem.diagnostic) from None
        except ApiError as error:
            missing = ObjectId("", "Namespace", "", str(error.details.get("name")))
            if rejection.is_transient(error) or (error.status == 404 and missing in self.slots):
                raise Retry(rejection.faults(error, manifest)[0][1]) from None
            kind = apply.kind if apply else None
            found = await rejection.explain_rejection(
                self.client, kind, error, manifest, wanted.origin
            )
            if error.status in (403, 404):  # a right or a namespace can be added from outside
                raise Retry(found[0].message, found[0]) from None
            return found
        return self._applied(slot, wanted, applied, existed=live is not None)

    async def _prepare(self, slot: Slot, wanted: Wanted) -> tuple[Apply | None, Object | None]:
        """Find the object and record it. No Apply means that nothing needs doing."""
        manifest = wanted.manifest
        kind = await self.client.kind(manifest.api_version, manifest.id.kind)
        if kind is None:
            raise await unknown_kind(self.client, manifest, wanted.origin, self._manifests())
        key = slot.key = self.client.resolve(manifest.id, kind)
        self._by_key[key] = slot
        slot.informer = await self._live.watching(kind, key)
        live = slot.live or await self.client.get(kind.path_of(key))

        entry = Entry(key, manifest.api_version, self.owner.variant, wanted.resource)
        recorded = self.record.entries.get(entry.name)
        slot.finished = slot.finished or (recorded.finished if recorded else "")
        if slot.order == "rerun" or slot.finished != manifest.digest:
            slot.finished = ""
        elif live is None:
            return None, None
        entry = replace(entry, finished=slot.finished)
        # For a missing object always, since the record may have vanished with it.
        if entry != recorded or live is None:
            await self.record.add(entry)
        if live and not slot.order and self.owner.has(live) and is_current(live, manifest):
            self._live_changed(key, None, live)
            return None, live
        return Apply(self.client, self.owner, kind, key, manifest), live

    async def _earlier_tiers(self, slot: Slot) -> None:
        for level in range(tier(slot.wanted.manifest.id)):
            if self._untried[level]:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._tier_done[level].wait(), _TIER_PATIENCE)

    def _applied(
        self, slot: Slot, wanted: Wanted, applied: Applied, existed: bool
    ) -> list[Diagnostic]:
        assert slot.informer and slot.key
        reran, slot.order = slot.order == "rerun", ""
        slot.informer.put(applied.live)
        verb = "re-created" if applied.recreated else "updated" if existed else "created"
        why = "an immutable field changed" if applied.recreated and not reran else ""
        self.on_action(Action(verb, slot.key, why))
        if not applied.overrode:
            return []
        message = f"fields of {slot.key} were set by {applied.overrode}, and devloop took them over"
        fix = "to let another manager keep a field, leave it out of the manifest"
        return [
            Diagnostic("fields-taken", message, wanted.origin.locate(wanted.manifest), help=fix)
        ]

    def _manifests(self) -> list[Manifest]:
        return [slot.wanted.manifest for slot in self.slots.values()]

    def _live_changed(self, key: ObjectId, old: Object | None, new: Object | None) -> None:
        if (slot := self._by_key.get(key)) is None:
            return
        digest = slot.wanted.manifest.digest
        if new is None:
            if slot.phase != "applying" and slot.finished != digest:
                self._wake(slot)
        # A pod that is being deleted ends too, but not by itself.
        elif has_finished(key, new) and not dig(new, "metadata", "deletionTimestamp"):
            if slot.finished != digest == annotation(new, DIGEST) and slot.order != "rerun":
                slot.finished = digest
                entry = Entry(
                    key,
                    slot.wanted.manifest.api_version,
                    self.owner.variant,
                    slot.wanted.resource,
                    digest,
                )
                self.tasks.create_task(self._remember(entry))
        self.on_change()

    async def _remember(self, entry: Entry) -> None:
        with contextlib.suppress(Problem):
            await self.record.add(entry)
