"""The containers of pods, as far as images are concerned."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from devloop.cluster.api.client import MERGE_PATCH, PODS, ApiError, Client
from devloop.cluster.marks import annotation
from devloop.manifests.objects import Object, dig
from devloop.model.destination import Destination

# Followed by a container's name. See sync_mark.py.
_SYNCED = "synced.devloop/"


@dataclass(frozen=True)
class Container:
    namespace: str
    pod: str
    name: str
    # New after each restart, when the container's files are those of the image again.
    id: str
    reference: str
    # Otherwise it is running.
    has_crashed: bool = field(default=False, compare=False)
    pod_uid: str = field(default="", compare=False)
    # Whether a controller would make another pod in place of this one, and think nothing of it.
    is_replaceable: bool = field(default=False, compare=False)
    sync_mark: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.pod}/{self.name}"

    def shell(self, destination: Destination) -> list[str | Path]:
        where = [f"--context={destination.context}", f"--namespace={self.namespace}"]
        # The run's own cluster, even if the Devfile has set another KUBECONFIG.
        where += [f"--kubeconfig={destination.kubeconfig}"] if destination.kubeconfig else []
        target = [f"--container={self.name}", f"pod/{self.pod}"]
        return [destination.kubectl, "exec", "-i", *where, *target, "--", "sh"]


@dataclass(frozen=True)
class Cluster:
    """Where the containers run, and the two things that are done to their pods."""

    destination: Destination
    client: Client

    async def set_sync_mark(self, container: Container, mark: str) -> None:
        """A user who may not annotate pods can still sync into them."""
        patch = {"metadata": {"annotations": {_SYNCED + container.name: mark}}}
        path = PODS.path(container.namespace, container.pod)
        with contextlib.suppress(ApiError):
            await self.client.request("PATCH", path, patch, content_type=MERGE_PATCH)

    async def delete_pod(self, container: Container) -> None:
        """Raises ApiError, unless that pod has gone already."""
        path = PODS.path(container.namespace, container.pod)
        try:
            await self.client.request("DELETE", path, {"preconditions": {"uid": container.pod_uid}})
        except ApiError as error:
            if error.status not in (404, 409):
                raise


def containers_of(pods: Iterable[Object]) -> Iterator[Container]:
    """Those that are running or have crashed."""
    for pod in (pod for pod in pods if not dig(pod, "metadata", "deletionTimestamp")):
        metadata = pod["metadata"]
        owners = metadata.get("ownerReferences") or ()
        for group in ("initContainer", "container"):
            # The status may give another name of the same image.
            images = {c["name"]: c.get("image", "") for c in dig(pod, "spec", f"{group}s") or ()}
            for status in dig(pod, "status", f"{group}Statuses") or ():
                if dig(status, "state", "running") is not None or _has_crashed(status):
                    yield Container(
                        metadata.get("namespace") or "default",
                        metadata["name"],
                        status["name"],
                        status.get("containerID", ""),
                        images[status["name"]],
                        _has_crashed(status),
                        metadata.get("uid", ""),
                        any(each.get("controller") and each["kind"] != "Job" for each in owners),
                        annotation(pod, _SYNCED + status["name"]),
                    )


def _has_crashed(status: Object) -> bool:
    is_backing_off = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
    return bool(is_backing_off or dig(status, "state", "terminated", "exitCode"))
