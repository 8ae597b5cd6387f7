"""Deleting an object, and every reason not to."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from devloop.cluster.client import (
    MERGE_PATCH,
    ApiError,
    Client,
    Kind,
)
from devloop.cluster.guards import claim_owners, sheltered_by
from devloop.cluster.ownership import (
    DIGEST,
    MANAGER,
    PREEXISTING,
    Owner,
    annotation,
    is_kept,
    is_tilts,
    projects_of,
    uid,
)
from devloop.cluster.record import Entry
from devloop.diagnostics import Diagnostic, count, listing
from devloop.manifests.objects import Object, ObjectId, dig
from devloop.manifests.workloads import is_custom

_HOLD_DATA = ("Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition")


@dataclass(frozen=True)
class Removal:
    """`left` is an object that is not ours to delete. `withheld` and `failed` stay in the record."""

    entry: Entry
    outcome: Literal["deleted", "gone", "left", "withheld", "failed"]
    reason: str = ""

    @property
    def is_final(self) -> bool:
        return self.outcome in ("deleted", "gone", "left")


class Remover:
    """For one round of deletions: what it learns about claims is not kept beyond that."""

    def __init__(self, client: Client, owner: Owner, delete_data: bool) -> None:
        self._client, self._owner, self._delete_data = client, owner, delete_data
        self._claim_owners: dict[str, asyncio.Task[tuple[set[str], bool]]] = {}

    async def remove(self, entry: Entry, dry_run: bool = False) -> Removal:
        key = entry.key
        try:
            kind = await self._client.any_version_of(key, entry.api_version)
            live = await self._client.get(kind.path_of(key)) if kind else None
            if kind is None or live is None or not self._owner.has(live):
                return Removal(entry, "gone")
            if reason := self.why_not_ours(live):
                if not dry_run and not is_kept(live):
                    await self._release(kind, key, live)
                return Removal(entry, "left", reason)
            if reason := await self.why_withheld(key, live):
                return Removal(entry, "withheld", reason)
            if not dry_run:
                await delete(self._client, kind, key, live)
        except ApiError as error:
            return Removal(entry, "failed", error.message)
        return Removal(entry, "deleted")

    def why_not_ours(self, live: Object, adopting: bool = False) -> str:
        if is_kept(live):
            return "it has tilt.dev/down-policy: keep"
        if set(projects_of(live)) - {self._owner.label}:
            return "another project renders it too"
        is_ours = self._owner.has(live) or (adopting and is_tilts(live))
        return (
            "it existed before this project" if annotation(live, PREEXISTING) or not is_ours else ""
        )

    async def why_withheld(self, key: ObjectId, live: Object) -> str:
        if self._delete_data:
            inside = await sheltered_by(self._client, key, live)
            return inside and f"holds {inside}, which must stay"
        if key.kind in _HOLD_DATA and not is_custom(key):
            return "may hold data"
        if key.namespace not in self._claim_owners:
            looking = asyncio.create_task(claim_owners(self._client, key.namespace))
            self._claim_owners[key.namespace] = looking
        owners, saw_all = await self._claim_owners[key.namespace]
        retention = dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        if retention == "Delete" or uid(live) in owners or (is_custom(key) and not saw_all):
            return "may take volume claims with it"
        return ""

    async def _release(self, kind: Kind, key: ObjectId, live: Object) -> None:
        marks: Object = {"labels": {self._owner.label: None}}
        if len(projects_of(live)) == 1:
            marks["annotations"] = {DIGEST: None, PREEXISTING: None}
        await self._client.request(
            "PATCH",
            kind.path_of(key),
            {"metadata": marks},
            content_type=MERGE_PATCH,
            fieldManager=MANAGER,
        )


async def delete(client: Client, kind: Kind, key: ObjectId, live: Object) -> None:
    """Only this very object, not a later one of the same name."""
    options = {"propagationPolicy": "Background", "preconditions": {"uid": uid(live)}}
    try:
        await client.request("DELETE", kind.path_of(key), options)
    except ApiError as error:
        if error.status not in (404, 409):
            raise


def removal_diagnostics(removals: list[Removal]) -> list[Diagnostic]:
    found = [
        Diagnostic(
            "delete-failed",
            f"{removal.entry.key} could not be deleted: {removal.reason}",
            help="it stays in the record, so devloop will try again",
        )
        for removal in removals
        if removal.outcome == "failed"
    ]
    withheld: dict[str, list[str]] = {}
    for removal in (removal for removal in removals if removal.outcome == "withheld"):
        withheld.setdefault(removal.reason, []).append(str(removal.entry.key))
    if withheld:
        found.append(
            Diagnostic(
                "deletion-withheld",
                f"not deleting {count(sum(map(len, withheld.values())), 'object')}",
                notes=tuple(
                    f"{listing(sorted(keys, reverse=True), 4)}: {why}"
                    for why, keys in sorted(withheld.items())
                ),
                help="what may hold data is deleted only with --delete-data",
            )
        )
    return found
