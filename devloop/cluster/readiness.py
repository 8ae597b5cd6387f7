"""Whether an object has done what its spec asks, by the conventions of kstatus."""

from typing import Literal, NamedTuple

from devloop.manifests.kinds import is_custom
from devloop.manifests.objects import Object, ObjectId, dig
from devloop.manifests.workloads import is_workload


class Readiness(NamedTuple):
    state: Literal["ready", "starting", "failed"]
    detail: str = ""


def condition(live: Object, name: str) -> Object:
    found = dig(live, "status", "conditions")
    conditions = found if isinstance(found, list) else []  # a custom resource may have anything
    return next((each for each in conditions if dig(each, "type") == name), {})


def holds(live: Object, name: str) -> bool:
    return condition(live, name).get("status") == "True"


def has_finished(key: ObjectId, live: Object) -> bool:
    if key[:2] == ("batch", "Job"):
        return holds(live, "Complete") or holds(live, "Failed")
    return key[:2] == ("", "Pod") and dig(live, "status", "phase") in ("Succeeded", "Failed")


def is_observed(live: Object) -> bool:
    observed = dig(live, "status", "observedGeneration") or 0
    return bool(observed >= live["metadata"].get("generation", 0))


def has_readiness(key: ObjectId) -> bool:
    """Other objects are ready once they exist."""
    return is_workload(key) or is_custom(key)


def readiness(key: ObjectId, live: Object) -> Readiness:
    if is_custom(key):
        return _by_conditions(key, live)
    status = live.get("status") or {}
    if not is_workload(key) or key.kind in ("CronJob", "PodTemplate"):
        return Readiness("ready")
    if key.kind == "Job":
        if holds(live, "Failed"):
            return Readiness("failed", condition(live, "Failed").get("message", "failed"))
        return (
            Readiness("ready", "completed")
            if holds(live, "Complete")
            else Readiness("starting", "running")
        )
    if key.kind == "Pod":
        phase = status.get("phase", "Pending")
        if phase == "Failed":
            return Readiness("failed", status.get("message", "the pod failed"))
        return Readiness(
            "ready" if holds(live, "Ready") or phase == "Succeeded" else "starting", phase.lower()
        )

    if key.kind == "DaemonSet":
        fields = ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
        wanted, updated, ready = (status.get(field, 0) for field in fields)
        total = wanted
    else:
        wanted, total = live["spec"].get("replicas", 1), status.get("replicas", 0)
        ready, updated = status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    strategy = dig(live, "spec", "updateStrategy") or {}
    never_rolls = strategy.get("type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition")
    if never_rolls or key.kind in ("ReplicaSet", "ReplicationController"):
        updated = total
    if not is_observed(live):
        return Readiness("starting", "waiting for its controller")
    if wanted == updated == total <= ready:
        return Readiness("ready", f"{ready}/{wanted} pods")
    if holds(live, "ReplicaFailure"):
        return Readiness("starting", condition(live, "ReplicaFailure").get("message", ""))
    if condition(live, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return Readiness("failed", "the rollout has stalled")
    return Readiness(
        "starting", f"{max(min(updated, ready - (total - updated)), 0)}/{wanted} pods ready"
    )


def _by_conditions(key: ObjectId, live: Object) -> Readiness:
    """A custom resource that says nothing of itself counts as ready."""
    generation, ready = live["metadata"].get("generation"), condition(live, "Ready")
    seen = (dig(live, "status", "observedGeneration"), ready.get("observedGeneration"))
    if any(isinstance(number, int) and number != generation for number in seen):
        return Readiness("starting", f"{key.kind} {key.name} waits for its controller")

    def because(found: Object, what: str) -> str:
        said = found.get("message") or found.get("reason") or ready.get("message")
        return f"{key.kind} {key.name} {what}" + (f": {said}" if said else "")

    if holds(live, "Stalled"):
        return Readiness("failed", because(condition(live, "Stalled"), "has stalled"))
    if holds(live, "Reconciling"):
        return Readiness("starting", because(condition(live, "Reconciling"), "is being reconciled"))
    if ready and ready.get("status") not in ("True", True):
        return Readiness("starting", because(ready, "is not ready"))
    return Readiness("ready")
