"""Keeping one object applied."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.api.informer import Informer
from devloop.cluster.apply import rejection
from devloop.cluster.apply.entries import Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.live import Live
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.request import Apply, NeedsRecreating
from devloop.cluster.apply.trouble import (
    Retry,
    applied_diagnostics,
    immutable_diagnostic,
    unknown_kind,
    waiting_diagnostic,
)
from devloop.cluster.marks import annotation, is_terminating, uid
from devloop.cluster.readiness import has_finished, readiness
from devloop.diagnostics import Diagnostic, Problem, Report, listing
from devloop.manifests.objects import Manifest, Object, ObjectId
from devloop.manifests.workloads import rolls_out, runs_once
from devloop.model.config import Origin
from devloop.model.events import Action, Withheld
from devloop.model.settings import Settings

# What the next attempt must do, even if the object looks current.
# The last two carry the user's consent to lose data.
Order = Literal["", "apply", "rerun", "recreate", "recreate-with-data", "overwrite"]

_LONGEST_PAUSE = 5.0
_MENTION_WAIT_AFTER = 3.0
# An object that is deleted this often within this many seconds is left alone for as long.
_DELETIONS, _DELETION_WINDOW = 6, 10.0


@dataclass(frozen=True)
class Wanted:
    manifest: Manifest
    resource: str
    origin: Origin = field(compare=False)
    call: str = ""


@dataclass(frozen=True)
class Services:
    client: Client
    owner: Owner
    inventory: Inventory
    live: Live
    settings: Settings
    tasks: asyncio.TaskGroup
    report: Report
    on_action: Callable[[Action], None]
    # Told when a slot has work, and when it has tried; and awaited before a slot writes.
    on_woken: Callable[["ObjectReconciler"], None]
    on_tried: Callable[["ObjectReconciler"], None]
    its_turn: Callable[["ObjectReconciler"], Awaitable[None]]
    rendered: Callable[[], Iterable[Manifest]]


class ObjectReconciler:
    def __init__(self, wanted: Wanted, services: Services) -> None:
        self.wanted, self._with = wanted, services
        self.phase: Literal["applying", "applied", "failed"] = "applying"
        self.detail = ""
        # Where it is in the cluster, once its kind is known.
        self.key: ObjectId | None = None
        self.needs_recreating = False
        self.withheld: Withheld | None = None
        self._informer: Informer | None = None
        self._order: Order = ""
        # Of a Job or Pod: the digest that ran to its end, and whether it succeeded.
        self._finished, self._succeeded = "", True
        # The object that we deleted in order to create it again, and why.
        self._replacing: tuple[str, str] | None = None
        self._deleted_at: list[float] = []
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def live(self) -> Object | None:
        return self._informer.objects.get(self.key[2:]) if self._informer and self.key else None

    def wake(self, order: Order = "") -> None:
        self.phase, self.detail, self._order = "applying", "", order or self._order
        self._with.on_woken(self)
        self._woken.set()
        if self._task is None or self._task.done():
            self._task = self._with.tasks.create_task(self._keep_trying())

    def confirm(self) -> None:
        assert self.withheld
        self.wake("overwrite" if self.withheld.action == "overwrite" else "recreate-with-data")

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self.key:
            self._with.live.unsubscribe(self.key, self._live_changed)
        self._with.on_tried(self)
        self._with.report(self, [])

    async def _keep_trying(self) -> None:
        """A request is never abandoned for a newer one, which it could otherwise overtake."""
        since = time.monotonic()
        while True:
            self._woken.clear()
            wanted, wait, problems = self.wanted, None, []
            try:
                problems = await self._attempt(wanted)
            except Retry as retry:
                wait = retry
                if wait.fatal or time.monotonic() - since > _MENTION_WAIT_AFTER:
                    problems = [
                        wait.fatal or waiting_diagnostic(wanted.manifest, wanted.origin, wait)
                    ]
            if self._woken.is_set():
                since = time.monotonic()
                continue
            errors = [problem for problem in problems if problem.severity == "error"]
            self.phase = "failed" if errors else "applying" if wait else "applied"
            self.detail = errors[0].message if errors else wait.reason if wait else ""
            if self.phase == "applied" and self._finished and not (self._succeeded or self.live):
                self.phase, self.detail = (
                    "failed",
                    "it failed and was deleted; trigger it to run again",
                )
            self._with.report(self, problems)
            self._with.on_tried(self)
            if wait is None:
                return
            pause = min(0.05 + (time.monotonic() - since) / 5, _LONGEST_PAUSE)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), pause)

    async def _attempt(self, wanted: Wanted) -> list[Diagnostic]:
        """Raises Retry for what may pass by itself."""
        client, manifest, kind = self._with.client, wanted.manifest, None
        try:
            kind = await client.kind(manifest.api_version, manifest.id.kind)
            if kind is None:
                raise await unknown_kind(client, manifest, wanted.origin, self._with.rendered())
            key = self.key = client.resolve(manifest.id, kind)
            self._informer = await self._with.live.watching(kind, key, self._live_changed)
            live = self.live or await client.get(kind.path_of(key))
            self.needs_recreating, self.withheld = False, None
            if not await self._has_work(key, wanted, live):
                return []
            await self._with.its_turn(self)
            overwrite = self._with.settings.delete_data or self._order == "overwrite"
            apply = Apply(client, self._with.owner, kind, key, manifest, overwrite)
            return await self._write(apply, live)
        except NeedsRecreating as needed:
            self.needs_recreating, self._order = not needed.objection, ""
            if (objection := needed.objection) and objection.outcome == "withheld":
                self.withheld = Withheld("re-create", objection.key, objection.reason)
            return [immutable_diagnostic(manifest, wanted.origin, needed, self._with.settings)]
        except Problem as problem:
            raise Retry(problem.diagnostic.message, problem.diagnostic) from None
        except ApiError as error:
            missing = ObjectId("", "Namespace", "", str(error.details.get("name")))
            is_coming = error.status == 404 and any(m.id == missing for m in self._with.rendered())
            if rejection.is_transient(error) or is_coming:
                raise Retry(rejection.faults(error, manifest)[0][1]) from None
            found = await rejection.explain_rejection(client, kind, error, manifest, wanted.origin)
            if error.status in (403, 404):  # a right or a namespace can be added from outside
                raise Retry(found[0].message, found[0]) from None
            return found

    async def _has_work(self, key: ObjectId, wanted: Wanted, live: Object | None) -> bool:
        """If so, the object is in the record by then."""
        inventory, digest = self._with.inventory, wanted.manifest.digest
        recorded = inventory.items.get(self._entry(key).name)
        if isinstance(recorded, Entry) and recorded.finished and not self._finished:
            self._finished, self._succeeded = recorded.finished, True
        if self._order == "rerun" or self._replacing or self._finished != digest:
            self._finished = ""
        elif live is None or is_terminating(live):
            return False
        if live and is_terminating(live):
            finalizers = listing(live["metadata"].get("finalizers", []))
            raise Retry("it is still being deleted" + (finalizers and f", held by {finalizers}"))
        if sum(time.monotonic() - at < _DELETION_WINDOW for at in self._deleted_at) >= _DELETIONS:
            raise Retry("something keeps deleting it; check its ownerReferences")
        # For a missing object always, since the record may have vanished with it.
        if self._entry(key) != recorded or live is None:
            await inventory.add(self._entry(key))
        if live and not self._order and self._with.owner.is_current(live, wanted.manifest):
            self._live_changed(None, live)
            return False
        return True

    async def _write(self, apply: Apply, live: Object | None) -> list[Diagnostic]:
        order = self._order
        try:
            if order == "rerun" and live and runs_once(apply.key):
                raise NeedsRecreating(None)
            if order == "rerun" and live and rolls_out(apply.key):
                await apply.restart()
            applied = await apply.run(live)
        except NeedsRecreating as needed:
            assert live
            await self._delete_to_recreate(apply, live, needed)
            raise Retry("it is being re-created") from None
        # A trigger or a consent counts once.
        if not self._woken.is_set() or self._order == order != "apply":
            self._order = ""
        assert self._informer
        self._informer.put(applied.reply)
        verb = "re-created" if self._replacing else "updated" if live else "created"
        self._with.on_action(Action(verb, apply.key, self._replacing[1] if self._replacing else ""))
        self._replacing = None
        if applied.kept:
            writers = listing(dict.fromkeys(applied.kept.values()))
            reason = f"{listing(applied.kept, 12)}, written by {writers}"
            self.withheld = Withheld("overwrite", apply.key, reason)
        return applied_diagnostics(apply, applied, self.wanted.origin, self._with.settings)

    async def _delete_to_recreate(
        self, apply: Apply, live: Object, needed: NeedsRecreating
    ) -> None:
        """Raises `needed` unless that is wanted and allowed."""
        order, settings = self._order, self._with.settings
        is_wanted = order.startswith("recreate") or settings.recreate or runs_once(apply.key)
        consent = settings.delete_data or order == "recreate-with-data"
        if is_wanted:
            # Set first, since the watch may tell of the deletion before its reply does.
            self._replacing = (uid(live), "an immutable field changed" if needed.error else "")
            self._order = "apply"
        needed.objection = await apply.delete_to_recreate(consent=consent, dry_run=not is_wanted)
        if needed.objection or not is_wanted:
            self._replacing = None
            raise needed

    def _entry(self, key: ObjectId) -> Entry:
        wanted = self.wanted
        entry = Entry.of(
            wanted.manifest, key, self._with.owner.variant, wanted.resource, wanted.call
        )
        # A failure is not recorded, so that the next run tries again.
        return replace(entry, finished=self._finished * self._succeeded)

    def _live_changed(self, old: Object | None, new: Object | None) -> None:
        assert self.key
        digest = self.wanted.manifest.digest
        if new is None or (is_terminating(new) and not (old and is_terminating(old))):
            is_ours = bool(self._replacing and old and self._replacing[0] == uid(old))
            if new is None and not is_ours and self._finished != digest:
                self._deleted_at = [*self._deleted_at[1 - _DELETIONS :], time.monotonic()]
            # Forced, since a reply that is still on its way would make the object look present.
            self.wake(self._order or "apply")
        # A pod that is being deleted ends too, but not by itself.
        elif has_finished(self.key, new) and not (is_terminating(new) or self._replacing):
            applied = annotation(new, self._with.owner.digest_mark(new))
            if self._finished != digest == applied and self._order != "rerun":
                self._finished, self._succeeded = digest, readiness(self.key, new).state == "ready"
                self._with.tasks.create_task(self._remember(self._entry(self.key)))

    async def _remember(self, entry: Entry) -> None:
        with contextlib.suppress(Problem):
            await self._with.inventory.add(entry)
