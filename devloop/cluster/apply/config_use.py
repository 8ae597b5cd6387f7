"""Which ConfigMaps and Secrets the pods of a namespace still need."""

from devloop.cluster.api.client import PODS, ApiError, Client, Kind
from devloop.manifests.objects import Object, dig
from devloop.manifests.workloads import config_used_by, pod_template

_CONTROLLERS = [
    Kind("apps/v1", name, f"{name.lower()}s", True)
    for name in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")
] + [Kind("batch/v1", "CronJob", "cronjobs", True)]


async def config_in_use(client: Client, namespace: str) -> set[tuple[str, str]]:
    """The kind and name of each one that a pod needs, or a future pod would. Raises ApiError."""
    found: set[tuple[str, str]] = set()
    for kind in (*_CONTROLLERS, PODS):
        for live in await _listed(client, kind, namespace):
            is_retired = kind.name == "ReplicaSet" and not dig(live, "spec", "replicas")
            if not is_retired and dig(live, "status", "phase") not in ("Succeeded", "Failed"):
                template = pod_template(kind.name, live)
                for_pulling = dig(template, "spec", "imagePullSecrets") or []
                found |= config_used_by(template)
                found |= {("Secret", secret.get("name", "")) for secret in for_pulling}
    return found


async def _listed(client: Client, kind: Kind, namespace: str) -> list[Object]:
    """A user who may not list a kind has deployed none of it."""
    try:
        return await client.items(kind.path(namespace))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []
