"""Why a pod is not running, and which field of its spec is to blame."""

import re
from dataclasses import dataclass

from devloop.cluster.pods.watch import container_statuses
from devloop.cluster.readiness import condition
from devloop.diagnostics.catalogue import catalogue
from devloop.manifests.masking import secrets
from devloop.manifests.objects import FieldPath, Object, dig, walk

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CONFIG_FAILURES = ("CreateContainerConfigError", "CreateContainerError")
_PROBE_FAILURES = 3


@dataclass(frozen=True)
class PodTrouble:
    code: str
    message: str
    # Inside the pod's spec.
    field: FieldPath
    help: str
    notes: tuple[str, ...] = ()
    # The container whose last lines explain it.
    container: str = ""

    @property
    def is_fatal(self) -> bool:
        return catalogue()[self.code].severity == "error"


def pod_trouble(pod: Object, warnings: list[Object]) -> PodTrouble | None:
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("reason") == "Unschedulable":
        reason = (
            scheduled.get("message", "").partition(" preemption:")[0].partition(" no new claims")[0]
        )
        fix = "lower its requests, or loosen its selectors and affinity"
        return PodTrouble(
            "pod-unschedulable", "no node can take the pod", _blamed(reason), fix, (reason,)
        )
    for status in container_statuses(pod):
        if trouble := _container_trouble(pod, status, warnings):
            return trouble
    for event in warnings if dig(pod, "status", "phase") == "Pending" else []:
        # One failure is normal while the kubelet's cache catches up.
        if event.get("reason") == "FailedMount" and event.get("count", 1) > 1:
            if not any(dig(status, "state", "running") for status in container_statuses(pod)):
                return _missing_config(pod["spec"], ("volumes",), event.get("message", ""))
    return None


def _container_trouble(pod: Object, status: Object, warnings: list[Object]) -> PodTrouble | None:
    name, spec = status["name"], pod["spec"]
    at: FieldPath = next(
        (field, index)
        for field in ("containers", "initContainers")
        for index, container in enumerate(spec.get(field, []))
        if container["name"] == name
    )
    waiting = dig(status, "state", "waiting") or {}
    if waiting.get("reason") in _PULL_FAILURES:
        message = f"the image {dig(spec, *at, 'image')} cannot be pulled"
        fix = "check its name and tag, and the cluster's access to the registry"
        notes = (f"ImagePullBackOff: {secrets.clip(waiting.get('message', waiting['reason']))}",)
        return PodTrouble("pod-image", message, (*at, "image"), fix, notes)
    if waiting.get("reason") in _CONFIG_FAILURES:
        return _missing_config(spec, at, waiting.get("message", ""))
    if status.get("ready"):
        return None
    for event in warnings:
        probe = re.match(r"(\w+) probe (?:failed|errored)", event.get("message", ""))
        is_its_own = f"{{{name}}}" in (dig(event, "involvedObject", "fieldPath") or "")
        killed = probe and probe[1] != "Readiness" and status.get("restartCount")
        if probe and is_its_own and (killed or event.get("count", 1) >= _PROBE_FAILURES):
            if dig(status, "state", "running") or killed:
                message = f"the {probe[1].lower()} probe of container {name} is failing"
                fix = "check its port and path, or give the container more time"
                field = (*at, f"{probe[1].lower()}Probe")
                return PodTrouble(
                    "pod-probe", message, field, fix, (event["message"].strip(),), name
                )
    ended = dig(status, "state", "terminated")
    if waiting.get("reason") in ("CrashLoopBackOff", "RunContainerError"):
        ended = dig(status, "lastState", "terminated") or {"exitCode": "an error"}
    elif not ended or not ended.get("exitCode"):
        return None
    loops = spec.get("restartPolicy") != "Never"
    notes = ("it is restarted with growing pauses (CrashLoopBackOff)",) * loops
    notes += tuple(filter(None, [secrets.clip(ended.get("message", ""))]))
    if ended.get("reason") == "OOMKilled":
        message = f"container {name} ran out of memory"
        return PodTrouble(
            "pod-crashed", message, (*at, "resources"), "raise its limit", notes, name
        )
    message = f"container {name} exited with {ended['exitCode']}"
    return PodTrouble("pod-crashed", message, at, "its last lines should say why", notes, name)


def _missing_config(spec: Object, under: FieldPath, message: str) -> PodTrouble:
    named = re.search(r'find key (\S+)|config key: (\S+)|"([^"]+)" not found', message)
    wanted = next(filter(None, named.groups())) if named else None
    field = next((path for path, value in walk(dig(spec, *under), under) if value == wanted), under)
    fix = "add it, correct the name, or mark the reference `optional: true`"
    return PodTrouble(
        "pod-config",
        f"the pod cannot start: {message}",
        field,
        fix if named else "correct its spec",
    )


def _blamed(reason: str) -> FieldPath:
    if "Insufficient" in reason:
        return ("containers", 0, "resources", "requests")
    if "PersistentVolumeClaim" in reason or "persistentvolumeclaim" in reason:
        return ("volumes",)
    return ("nodeSelector",) if "selector" in reason else ()
