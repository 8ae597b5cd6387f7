"""Deleting an object, and every reason not to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from devloop.cluster.api.client import MERGE_PATCH, ApiError, Client, Kind
from devloop.cluster.apply.entries import Entry
from devloop.cluster.apply.inspection import Inspector
from devloop.cluster.apply.managed_fields import MANAGER, entries_of
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.marks import PREEXISTING, annotation, is_terminating, is_tilts, keep_mark, uid
from devloop.diagnostics import Diagnostic, count, listing
from devloop.manifests.kinds import has_keys, is_custom
from devloop.manifests.objects import Manifest, Object, ObjectId, dig
from devloop.model.settings import Settings

# left: it is not ours to delete. withheld: it waits for the user's consent.
# blocked: something that must stay would go with it, so consent does not help.
# postponed: the files have changed again.
Outcome = Literal["deleted", "gone", "left", "withheld", "blocked", "failed", "postponed"]

_TRIES_WHILE_WRITTEN = 3


@dataclass(frozen=True)
class Removal:
    key: ObjectId
    outcome: Outcome
    reason: str = ""

    @property
    def is_final(self) -> bool:
        """If not, the object stays in the record."""
        return self.outcome in ("deleted", "gone", "left")


class Remover:
    """For one round of deletions."""

    def __init__(
        self, client: Client, owner: Owner, may_go: Callable[[ObjectId], bool] = lambda _: True
    ) -> None:
        """`may_go` is asked at the last moment, since a save can come during an inspection."""
        self._client, self._owner, self._may_go = client, owner, may_go
        self._inspector = Inspector(client, owner)

    async def remove(
        self,
        entry: Entry,
        *,
        consent: bool,
        rendered: Manifest | None = None,
        dry_run: bool = False,
    ) -> Removal:
        """The marks of `rendered` count too, since the last edit may not have been applied."""
        for _ in range(_TRIES_WHILE_WRITTEN):
            try:
                return await self._remove(entry, consent, rendered, dry_run)
            except ApiError as error:
                failure = Removal(entry.key, "failed", error.message)
                if error.status != 409:
                    break
        return failure

    async def objection(
        self, key: ObjectId, live: Object, *, consent: bool, rendered: Manifest | None = None
    ) -> Removal | None:
        """Why this object, as it is now, must not be deleted. Raises ApiError."""
        if rendered:
            live = _with_marks_of(rendered, live)
        if mark := keep_mark(live):
            return Removal(key, "left", f"it has {mark}")
        if self._owner.shares(live):
            return Removal(key, "left", "another project renders it too")
        if annotation(live, PREEXISTING):
            return Removal(key, "left", "it existed before this project")
        if not consent and (reason := await self._inspector.why_withheld(key, live)):
            return Removal(key, "withheld", reason)
        if reason := await self._inspector.why_blocked(key, live):
            return Removal(key, "blocked", reason)
        return None

    async def objection_to_recreating(
        self, key: ObjectId, live: Object, *, consent: bool, rendered: Manifest
    ) -> Removal | None:
        """This may be our first contact with the object, so it need not have our marks."""
        if not (self._owner.has(live) or self._owner.shares(live) or is_tilts(live)):
            return Removal(key, "left", "it existed before this project")
        return await self.objection(key, live, consent=consent, rendered=rendered)

    async def _remove(
        self, entry: Entry, consent: bool, rendered: Manifest | None, dry_run: bool
    ) -> Removal:
        key = entry.key
        kind = await self._client.any_version_of(key, entry.api_version)
        live = await self._client.get(kind.path_of(key)) if kind else None
        if kind is None or live is None or not (self._owner.has(live) or entry.uid == uid(live)):
            return Removal(key, "gone")
        if is_terminating(live):
            return Removal(key, "deleted", _finalizers_of(key, live))
        if entry.uid and key.kind == "ConfigMap" and len(entries_of(live)) == 1:
            # Its one writer is the custom deploy, which can bring these keys back.
            live = {"metadata": live["metadata"]}
        objection = await self.objection(key, live, consent=consent, rendered=rendered)
        if dry_run:
            return objection or Removal(key, "deleted")
        if not self._may_go(key):
            return Removal(key, "postponed")
        if objection is None:
            await delete(self._client, kind, key, live)
            return Removal(key, "deleted", _finalizers_of(key, live))
        # Without our label, a kept object would count as preexisting when it is rendered again.
        if objection.outcome == "left" and (
            self._owner.shares(live) or annotation(live, PREEXISTING)
        ):
            await self._release(kind, key, live)
        return objection

    async def _release(self, kind: Kind, key: ObjectId, live: Object) -> None:
        annotations = [self._owner.digest_mark(live)]
        if not self._owner.shares(live):
            annotations.append(PREEXISTING)
        marks = {
            "labels": dict.fromkeys(self._owner.labels),
            "annotations": dict.fromkeys(annotations),
        }
        await self._client.request(
            "PATCH",
            kind.path_of(key),
            {"metadata": marks},
            content_type=MERGE_PATCH,
            fieldManager=MANAGER,
        )


async def delete(client: Client, kind: Kind, key: ObjectId, live: Object) -> None:
    """Only the object that was inspected: the server answers 409 if there is another by now."""
    preconditions = {"uid": uid(live)}
    if has_keys(key):
        preconditions["resourceVersion"] = live["metadata"]["resourceVersion"]
    options = {"propagationPolicy": "Background", "preconditions": preconditions}
    try:
        await client.request("DELETE", kind.path_of(key), options)
    except ApiError as error:
        if error.status != 404:
            raise


def _finalizers_of(key: ObjectId, live: Object) -> str:
    """Those of built-in kinds are seen to by the cluster itself."""
    finalizers = live["metadata"].get("finalizers", []) if is_custom(key) else []
    return f"it stays until its operator has run {listing(finalizers)}" if finalizers else ""


def _with_marks_of(rendered: Manifest, live: Object) -> Object:
    metadata = dict(live["metadata"])
    for field in ("labels", "annotations"):
        if isinstance(marks := dig(rendered.metadata, field), dict):
            metadata[field] = marks | metadata.get(field, {})
    return live | {"metadata": metadata}


def how_to_consent(settings: Settings, flags: str = "--delete-data") -> str:
    return f"press D or pass {flags}" if settings.command == "up" else f"pass {flags}"


def removal_diagnostics(removals: list[Removal], consent: str) -> list[Diagnostic]:
    found = [
        Diagnostic(
            "delete-failed",
            f"{removal.key} could not be deleted: {removal.reason}",
            help="it stays in the record, so devloop will try again",
        )
        for removal in removals
        if removal.outcome == "failed"
    ]
    fixes = {
        "withheld": f"to delete what the files cannot bring back, {consent}",
        "blocked": "devloop never deletes that; if it may go, use kubectl",
    }
    for outcome, fix in fixes.items():
        by_reason: dict[str, list[str]] = {}
        for removal in sorted(removals, key=lambda removal: removal.key[1:]):
            if removal.outcome == outcome:
                by_reason.setdefault(removal.reason, []).append(str(removal.key))
        if by_reason:
            message = f"not deleting {count(sum(map(len, by_reason.values())), 'object')}"
            notes = tuple(f"{listing(keys, 12)}: {why}" for why, keys in sorted(by_reason.items()))
            found.append(Diagnostic("deletion-withheld", message, notes=notes, help=fix))
    return found
