"""Deleting an object, and every reason not to."""

import asyncio
import contextlib
from dataclasses import dataclass
from typing import Literal

from devloop.cluster.client import (
    MERGE_PATCH,
    PODS,
    ApiError,
    Client,
    Kind,
    metadata_only,
)
from devloop.cluster.ownership import (
    DIGEST,
    MANAGER,
    PREEXISTING,
    Owner,
    annotation,
    is_kept,
    projects_of,
)
from devloop.cluster.record import Entry
from devloop.diagnostics import Diagnostic, listing
from devloop.manifests.objects import Object, ObjectId, dig
from devloop.manifests.workloads import config_used_by, is_custom, pod_template

_CLAIMS = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
_HOLD_DATA = ("Namespace", "PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition")
_CONTROLLERS = [
    Kind("apps/v1", name, f"{name.lower()}s", True)
    for name in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
] + [Kind("batch/v1", "CronJob", "cronjobs", True)]
_COMMON_CONTENT = [
    *_CONTROLLERS,
    _CLAIMS,
    *(Kind("v1", name, f"{name.lower()}s", True) for name in ("ConfigMap", "Secret", "Service")),
]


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
        self._claim_owners: dict[str, asyncio.Task[set[str] | None]] = {}

    async def remove(self, entry: Entry, dry_run: bool = False) -> Removal:
        key = entry.key
        try:
            kind = await self._client.any_version_of(key, entry.api_version)
            live = await self._client.get(kind.path_of(key)) if kind else None
            if kind is None or live is None or not self._owner.has(live):
                return Removal(entry, "gone")
            if is_kept(live):
                return Removal(entry, "left", "it has tilt.dev/down-policy: keep")
            if reason := self.why_not_ours(live):
                if not dry_run:
                    await self._release(kind, key, live)
                return Removal(entry, "left", reason)
            if reason := await self.data_at_stake(key, live):
                return Removal(entry, "withheld", reason)
            if key.kind == "Namespace" and await self._shelters_others(key.name):
                return Removal(entry, "withheld", "it holds objects that must be kept")
            if not dry_run:
                await self.delete(kind, key, live)
        except ApiError as error:
            return Removal(entry, "failed", error.message)
        return Removal(entry, "deleted")

    def why_not_ours(self, live: Object) -> str:
        if annotation(live, PREEXISTING) or not self._owner.has(live):
            return "it existed before this project"
        return "another project renders it too" if len(projects_of(live)) > 1 else ""

    async def delete(self, kind: Kind, key: ObjectId, live: Object) -> None:
        """Only this very object, not a later one of the same name."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": live["metadata"]["uid"]},
        }
        try:
            await self._client.request("DELETE", kind.path_of(key), options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    async def data_at_stake(self, key: ObjectId, live: Object) -> str:
        if self._delete_data:
            return ""
        if key.kind in _HOLD_DATA and not is_custom(key):
            return "it may hold data"
        if key.namespace not in self._claim_owners:
            self._claim_owners[key.namespace] = asyncio.create_task(self._owners(key.namespace))
        owners = await self._claim_owners[key.namespace]
        retention = dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
        if retention == "Delete" or live["metadata"]["uid"] in (owners or ()):
            return "its volume claims would go with it"
        return "it may own volume claims" if owners is None and is_custom(key) else ""

    async def _owners(self, namespace: str) -> set[str] | None:
        """The uid of everything that owns a claim, however indirectly. None if we may not look."""
        found: set[str] = set()
        try:
            queue = await self._client.items(_CLAIMS.path(namespace), metadata_only("List"))
        except ApiError:
            return None
        for body in queue:
            for reference in body["metadata"].get("ownerReferences", []):
                if reference["uid"] not in found:
                    found.add(reference["uid"])
                    home = body["metadata"].get("namespace", "")
                    queue += filter(None, [await owner_of(self._client, reference, home)])
        return found

    async def _shelters_others(self, namespace: str) -> bool:
        for kind in _COMMON_CONTENT:
            for live in await self._client.items(kind.path(namespace), metadata_only("List")):
                others = set(projects_of(live)) - {self._owner.label}
                if others or is_kept(live) or annotation(live, PREEXISTING):
                    return True
        return False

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


async def owner_of(client: Client, reference: Object, namespace: str) -> Object | None:
    with contextlib.suppress(ApiError):
        if kind := await client.kind(reference["apiVersion"], reference["kind"]):
            return await client.get(kind.path(namespace, reference["name"]), metadata_only())
    return None


async def config_in_use(client: Client, namespace: str) -> set[tuple[str, str]]:
    """The kind and name of each ConfigMap and Secret that a pod needs, or a future pod would."""
    found: set[tuple[str, str]] = set()
    for kind in (*_CONTROLLERS, PODS):
        with contextlib.suppress(ApiError):
            for live in await client.items(kind.path(namespace)):
                is_retired = kind.name == "ReplicaSet" and not dig(live, "spec", "replicas")
                if not is_retired and dig(live, "status", "phase") not in ("Succeeded", "Failed"):
                    found |= config_used_by(pod_template(kind.name, live))
    return found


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
    if withheld := [removal for removal in removals if removal.outcome == "withheld"]:
        found.append(
            Diagnostic(
                "deletion-withheld",
                f"not deleting {listing(str(removal.entry.key) for removal in withheld)}",
                notes=tuple(f"{r.entry.key}: {r.reason}" for r in withheld[:10]),
                help="pass --delete-data to delete what may hold data",
            )
        )
    return found
