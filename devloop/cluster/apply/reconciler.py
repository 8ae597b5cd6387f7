"""Keeping one object applied."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from devloop.cluster.api.client import ApiError, Client, Kind
from devloop.cluster.api.informer import Informer
from devloop.cluster.apply import rejection
from devloop.cluster.apply.entries import Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.live import Live
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.removal import how_to_consent
from devloop.cluster.apply.request import Applied, Apply, NeedsRecreating
from devloop.cluster.apply.tier_queue import TierQueue
from devloop.cluster.apply.trouble import (
    Retry,
    applied_diagnostics,
    immutable_diagnostic,
    repeat_diagnostics,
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
from devloop.process.waiting import woken_within

Phase = Literal["applying", "applied", "failed"]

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
class ApplyContext:
    """What the reconcilers and the pruner of one cluster session share."""

    client: Client
    owner: Owner
    inventory: Inventory
    live: Live
    queue: TierQueue
    settings: Settings
    tasks: asyncio.TaskGroup
    report: Report
    on_action: Callable[[Action], None]
    on_change: Callable[[], None]
    rendered: Callable[[], Iterable[Manifest]]


class Intent(Enum):
    """What the next attempt is for. All but the first write even if the object looks current."""

    SYNC = auto()
    # The object was deleted, so what we have seen of it may be out of date.
    RESTORE = auto()
    # A trigger: a Job or Pod runs again, and a workload restarts.
    RERUN = auto()
    RECREATE = auto()
    # These two carry the user's consent to lose data.
    RECREATE_WITH_DATA = auto()
    OVERWRITE = auto()


@dataclass(frozen=True)
class _Completion:
    """A Job or Pod that ran to its end."""

    digest: str
    succeeded: bool


@dataclass(frozen=True)
class _Replacement:
    """An object that we deleted in order to create it again."""

    uid: str
    reason: str


class ObjectReconciler:
    """Owns one wanted object: the attempts to apply it, their outcome, and its diagnostics."""

    def __init__(self, wanted: Wanted, context: ApplyContext) -> None:
        self.wanted, self._context = wanted, context
        self.phase: Phase = "applying"
        self.detail = ""
        # Where it is in the cluster, once its kind is known.
        self.key: ObjectId | None = None
        # What the last attempt left for the user to decide.
        self.needs_recreating = False
        self.withheld: Withheld | None = None
        self._intent = Intent.SYNC
        self._completion: _Completion | None = None
        self._replacement: _Replacement | None = None
        self._deleted_at: deque[float] = deque(maxlen=_DELETIONS)
        self._informer: Informer | None = None
        self._woken = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @property
    def live(self) -> Object | None:
        return self._informer.objects.get(self.key[2:]) if self._informer and self.key else None

    def want(self, wanted: Wanted) -> None:
        old, self.wanted = self.wanted, wanted
        is_same = old.manifest is wanted.manifest or old.manifest.digest == wanted.manifest.digest
        if not is_same or (old.resource, old.call) != (wanted.resource, wanted.call):
            self.wake()

    def wake(self, intent: Intent | None = None) -> None:
        """Without an intent, the one that is still pending stands."""
        self.phase, self.detail = "applying", ""
        self._intent = intent or self._intent
        self._context.queue.join(self.wanted.manifest.id)
        self._woken.set()
        if self._task is None or self._task.done():
            self._task = self._context.tasks.create_task(self._keep_trying())

    def confirm(self) -> None:
        assert self.withheld
        is_overwrite = self.withheld.action == "overwrite"
        self.wake(Intent.OVERWRITE if is_overwrite else Intent.RECREATE_WITH_DATA)

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        if self.key:
            self._context.live.unsubscribe(self.key, self._live_changed)
        self._publish([])

    async def _keep_trying(self) -> None:
        """A request is never abandoned for a newer one, which it could otherwise overtake."""
        since = time.monotonic()
        while True:
            self._woken.clear()
            outcome: list[Diagnostic] | Retry
            try:
                outcome = await self._attempt(self.wanted)
            except Retry as retry:
                outcome = retry
            if self._woken.is_set():  # the outcome is out of date
                since = time.monotonic()
            elif isinstance(outcome, Retry):
                waited = time.monotonic() - since
                self._show_retry(outcome, waited)
                await woken_within(self._woken, min(0.05 + waited / 5, _LONGEST_PAUSE))
            else:
                self._show_result(outcome)
                return

    def _show_retry(self, retry: Retry, waited: float) -> None:
        if retry.fatal:
            self._show_result([retry.fatal])
            return
        self.phase, self.detail = "applying", retry.reason
        if waited > _MENTION_WAIT_AFTER:
            self._publish([waiting_diagnostic(self.wanted.manifest, self.wanted.origin, retry)])
        else:
            self._publish([])

    def _show_result(self, diagnostics: list[Diagnostic]) -> None:
        if errors := [found for found in diagnostics if found.severity == "error"]:
            self.phase, self.detail = "failed", errors[0].message
        elif self._completion and not self._completion.succeeded and not self.live:
            self.phase, self.detail = "failed", "it failed and was deleted; trigger it to run again"
        else:
            self.phase, self.detail = "applied", ""
        self._publish(diagnostics)

    def _publish(self, diagnostics: list[Diagnostic]) -> None:
        resource = self.wanted.resource
        self._context.report(self, [replace(found, resource=resource) for found in diagnostics])
        self._context.queue.leave(self.wanted.manifest.id)
        self._context.on_change()

    async def _attempt(self, wanted: Wanted) -> list[Diagnostic]:
        """Raises Retry for what may pass by itself."""
        context, manifest, kind = self._context, wanted.manifest, None
        try:
            kind = await context.client.kind(manifest.api_version, manifest.id.kind)
            if kind is None:
                raise await unknown_kind(
                    context.client, manifest, wanted.origin, context.rendered()
                )
            found = await self._reconcile(kind, wanted)
            return found + repeat_diagnostics(manifest, wanted.origin)
        except NeedsRecreating as needed:
            self.needs_recreating, self._intent = not needed.objection, Intent.SYNC
            if (objection := needed.objection) and objection.outcome == "withheld":
                self.withheld = Withheld("re-create", objection.key, objection.reason)
            return [immutable_diagnostic(manifest, wanted.origin, needed, context.settings)]
        except Problem as problem:
            raise Retry(problem.diagnostic.message, problem.diagnostic) from None
        except ApiError as error:
            return await self._explain(error, kind, wanted)

    async def _explain(
        self, error: ApiError, kind: Kind | None, wanted: Wanted
    ) -> list[Diagnostic]:
        """Raises Retry unless only an edit can help."""
        context, manifest = self._context, wanted.manifest
        missing = ObjectId("", "Namespace", "", str(error.details.get("name")))
        is_coming = error.status == 404 and any(m.id == missing for m in context.rendered())
        if rejection.is_transient(error) or is_coming:
            raise Retry(rejection.faults(error, manifest)[0][1])
        found = await rejection.explain_rejection(
            context.client, kind, error, manifest, wanted.origin
        )
        if error.status in (403, 404):  # a right or a namespace can be added from outside
            raise Retry(found[0].message, found[0])
        return found

    async def _reconcile(self, kind: Kind, wanted: Wanted) -> list[Diagnostic]:
        context, manifest = self._context, wanted.manifest
        key = self.key = context.client.resolve(manifest.id, kind)
        self._informer = await context.live.watching(kind, key, self._live_changed)
        live = self.live or await context.client.get(kind.path_of(key))
        self.needs_recreating, self.withheld = False, None

        recorded = context.inventory.items.get(self._entry(key).name)
        self._completion = self._standing_completion(recorded, manifest)
        if self._completion and (live is None or is_terminating(live)):
            return []  # it has done its work, so it need not come back
        self._wait_out_deletions(live)
        # For a missing object always, since the record may have vanished with it.
        if self._entry(key) != recorded or live is None:
            await context.inventory.add(self._entry(key))
        if live and self._intent is Intent.SYNC and context.owner.is_current(live, manifest):
            self._notice_completion(key, live)
            return []

        await context.queue.until_turn_of(manifest.id)
        overwrite = context.settings.delete_data or self._intent is Intent.OVERWRITE
        apply = Apply(context.client, context.owner, kind, key, manifest, overwrite)
        applied = await self._write(apply, live)
        self._note_applied(key, applied, live)
        return applied_diagnostics(apply, applied, wanted.origin, how_to_consent(context.settings))

    def _standing_completion(self, recorded: object, manifest: Manifest) -> _Completion | None:
        """The one that we saw or an earlier run recorded, unless the object is to run again."""
        if self._intent is Intent.RERUN or self._replacement:
            return None
        completion = self._completion
        if completion is None and isinstance(recorded, Entry) and recorded.finished:
            completion = _Completion(recorded.finished, succeeded=True)
        return completion if completion and completion.digest == manifest.digest else None

    def _wait_out_deletions(self, live: Object | None) -> None:
        """Raises Retry while the object is being deleted, or keeps being deleted."""
        if live and is_terminating(live):
            finalizers = listing(live["metadata"].get("finalizers", []))
            raise Retry("it is still being deleted" + (finalizers and f", held by {finalizers}"))
        if sum(time.monotonic() - at < _DELETION_WINDOW for at in self._deleted_at) >= _DELETIONS:
            raise Retry("something keeps deleting it; check its ownerReferences")

    async def _write(self, apply: Apply, live: Object | None) -> Applied:
        intent = self._intent
        try:
            if intent is Intent.RERUN and live and runs_once(apply.key):
                raise NeedsRecreating(None)
            if intent is Intent.RERUN and live and rolls_out(apply.key):
                await apply.restart()
            applied = await apply.run(live)
        except NeedsRecreating as needed:
            assert live
            await self._delete_to_recreate(apply, live, needed)
            raise Retry("it is being re-created") from None
        # A trigger or a consent counts once. Another intent, or a deletion, that came during the
        # request is still to be served.
        is_served = self._intent is intent and intent is not Intent.RESTORE
        if is_served or not self._woken.is_set():
            self._intent = Intent.SYNC
        return applied

    def _note_applied(self, key: ObjectId, applied: Applied, before: Object | None) -> None:
        assert self._informer
        self._informer.put(applied.reply)
        if self._replacement:
            self._context.on_action(Action("re-created", key, self._replacement.reason))
        elif before is None:
            self._context.on_action(Action("created", key))
        elif not applied.kept or _version(before) != _version(applied.reply):
            self._context.on_action(Action("updated", key))
        self._replacement = None
        if applied.kept:
            writers = listing(dict.fromkeys(applied.kept.values()))
            reason = f"{listing(applied.kept, 12)}, written by {writers}"
            self.withheld = Withheld("overwrite", key, reason)

    async def _delete_to_recreate(
        self, apply: Apply, live: Object, needed: NeedsRecreating
    ) -> None:
        """Raises `needed` unless that is wanted and allowed."""
        settings = self._context.settings
        is_asked = self._intent in (Intent.RECREATE, Intent.RECREATE_WITH_DATA)
        is_wanted = is_asked or settings.recreate or runs_once(apply.key)
        consent = settings.delete_data or self._intent is Intent.RECREATE_WITH_DATA
        if is_wanted:
            # Set first, since the watch may tell of the deletion before its reply does.
            reason = "an immutable field changed" if needed.error else ""
            self._replacement, self._intent = _Replacement(uid(live), reason), Intent.RESTORE
        needed.objection = await apply.delete_to_recreate(consent=consent, dry_run=not is_wanted)
        if needed.objection or not is_wanted:
            self._replacement = None
            raise needed

    def _entry(self, key: ObjectId) -> Entry:
        wanted, completion = self.wanted, self._completion
        variant = self._context.owner.variant
        entry = Entry.of(wanted.manifest, key, variant, wanted.resource, wanted.call)
        # A failure is not recorded, so that the next run tries again.
        finished = completion.digest if completion and completion.succeeded else ""
        return replace(entry, finished=finished)

    @property
    def _has_completed(self) -> bool:
        return bool(self._completion and self._completion.digest == self.wanted.manifest.digest)

    def _live_changed(self, old: Object | None, new: Object | None) -> None:
        assert self.key
        if new is None:
            is_ours = bool(self._replacement and old and self._replacement.uid == uid(old))
            if not (is_ours or self._has_completed):
                self._deleted_at.append(time.monotonic())
            self._restore()
        elif not is_terminating(new):  # a pod that is being deleted ends too, but not by itself
            self._notice_completion(self.key, new)
        elif not (old and is_terminating(old)):
            self._restore()

    def _restore(self) -> None:
        """Forced, since a reply that is still on its way would make the object look present."""
        self.wake(Intent.RESTORE if self._intent is Intent.SYNC else self._intent)

    def _notice_completion(self, key: ObjectId, live: Object) -> None:
        is_to_run_again = self._replacement or self._intent is Intent.RERUN
        if is_to_run_again or self._has_completed or not has_finished(key, live):
            return
        digest = self.wanted.manifest.digest
        if annotation(live, self._context.owner.digest_mark(live)) == digest:
            self._completion = _Completion(digest, readiness(key, live).state == "ready")
            self._context.tasks.create_task(self._record(self._entry(key)))

    async def _record(self, entry: Entry) -> None:
        with contextlib.suppress(Problem):
            await self._context.inventory.add(entry)


def _version(live: Object) -> object:
    return live["metadata"]["resourceVersion"]
