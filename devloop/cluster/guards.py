"""What else a deletion would take with it. Errors raise: not knowing is no reason to delete."""

import asyncio

from devloop.cluster.client import PODS, ApiError, Client, Kind, metadata_only
from devloop.cluster.ownership import PREEXISTING, annotation, is_kept, is_terminating, projects_of
from devloop.manifests.objects import Object, ObjectId, dig
from devloop.manifests.workloads import config_used_by, pod_template

_CLAIMS = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
_CONTROLLERS = [
    Kind("apps/v1", name, f"{name.lower()}s", True)
    for name in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
] + [Kind("batch/v1", "CronJob", "cronjobs", True)]


async def owner_of(client: Client, reference: Object, namespace: str) -> Object | None:
    kind = await client.kind(reference["apiVersion"], reference["kind"])
    return (
        await client.get(kind.path(namespace, reference["name"]), metadata_only()) if kind else None
    )


async def claim_owners(client: Client, namespace: str) -> tuple[set[str], bool]:
    """The uid of everything that owns a claim, however indirectly; and whether we could see all."""
    found: set[str] = set()
    try:
        queue = await client.items(_CLAIMS.path(namespace), metadata_only("List"))
        for body in queue:
            for reference in body["metadata"].get("ownerReferences", []):
                if reference["uid"] not in found:
                    found.add(reference["uid"])
                    home = body["metadata"].get("namespace", "")
                    queue += filter(None, [await owner_of(client, reference, home)])
    except ApiError as error:
        if error.status != 403:
            raise
        return found, False
    return found, True


async def sheltered_by(client: Client, key: ObjectId, live: Object) -> str:
    """An object that must stay, and would go with this Namespace or CRD."""
    if key[:2] == ("", "Namespace"):
        kinds, namespace = [kind for kind in await client.every_kind() if kind.namespaced], key.name
    elif key.kind == "CustomResourceDefinition":
        of_crd = ObjectId(live["spec"]["group"], live["spec"]["names"]["kind"], "", "")
        kind = await client.any_version_of(of_crd, f"{of_crd.group}/v1")
        kinds, namespace = [kind] if kind else [], ""
    else:
        return ""
    lists = await asyncio.gather(
        *(_listed(client, kind, namespace, metadata_only("List")) for kind in kinds)
    )
    for kind, items in zip(kinds, lists, strict=True):
        # The endpoints controller copies a Service's labels.
        for item in items if not kind.name.startswith("Endpoint") else []:
            is_protected = projects_of(item) or is_kept(item) or annotation(item, PREEXISTING)
            if (
                is_protected
                and not is_terminating(item)
                and "ownerReferences" not in item["metadata"]
            ):
                return f"{kind.name} {item['metadata']['name']}"
    return ""


async def config_in_use(client: Client, namespace: str) -> set[tuple[str, str]]:
    """The kind and name of each ConfigMap and Secret that a pod needs, or a future pod would."""
    found: set[tuple[str, str]] = set()
    for kind in (*_CONTROLLERS, PODS):
        for live in await _listed(client, kind, namespace, "application/json"):
            is_retired = kind.name == "ReplicaSet" and not dig(live, "spec", "replicas")
            if not is_retired and dig(live, "status", "phase") not in ("Succeeded", "Failed"):
                found |= config_used_by(pod_template(kind.name, live))
    return found


async def _listed(client: Client, kind: Kind, namespace: str, accept: str) -> list[Object]:
    """Nothing, for a kind that cannot be listed or is closed to this user."""
    try:
        return await client.items(kind.path(namespace), accept)
    except ApiError as error:
        if error.status not in (403, 404, 405):
            raise
        return []
