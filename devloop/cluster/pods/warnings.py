"""The cluster's Warning events about an object that is not ready."""

from collections.abc import Sequence

from devloop.cluster.apply.managed_fields import entries_of
from devloop.cluster.pods.watch import PodWatch
from devloop.cluster.readiness import condition
from devloop.manifests.masking import secrets
from devloop.manifests.objects import Object, dig

# Each of these becomes a diagnostic of its own, once it has lasted.
_DIAGNOSED = ("BackOff", "Failed", "FailedMount", "FailedScheduling", "Unhealthy")
# Said of every pod on some nodes, and no reason not to start.
_HARMLESS = ("DNSConfigForming", "MissingClusterDNS")


def latest_warning(watch: PodWatch, live: Object, pods: Sequence[Object]) -> str:
    """About the object, or one of its pods that has not started. Empty if none is still true."""
    # A Deployment's events go to its ReplicaSet, which tells it of them in this way.
    if (refused := condition(live, "ReplicaFailure")).get("status") == "True":
        return secrets.clip(f"{refused.get('reason')}: {refused.get('message')}")
    # Events stay for an hour, so one counts only if nothing has been written or created since.
    written = [entry.get("time", "") for entry in entries_of(live) if entry["operation"] == "Apply"]
    since = max([*written, *(each["metadata"]["creationTimestamp"] for each in (live, *pods))])
    events = [event for event in watch.warnings(live) if _time(event) >= since]
    for pod in pods:
        if dig(pod, "status", "phase") == "Pending":
            events += [
                event
                for event in watch.warnings(pod)
                if event.get("reason") not in _DIAGNOSED + _HARMLESS
            ]
    if not events:
        return ""
    latest = max(events, key=_time)
    return secrets.clip(f"{latest.get('reason')}: {latest.get('message', '').strip()}")


def _time(event: Object) -> str:
    """To the second, as all other times are."""
    times = (
        dig(event, "series", "lastObservedTime"),
        event.get("lastTimestamp"),
        event.get("eventTime"),
    )
    return str(next(filter(None, times), event["metadata"]["creationTimestamp"]))[:19] + "Z"
