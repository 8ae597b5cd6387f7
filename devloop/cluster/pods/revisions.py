"""Which of a workload's pods count."""

from collections.abc import Sequence

from devloop.cluster.marks import is_terminating
from devloop.cluster.readiness import holds
from devloop.manifests.objects import Object, dig


def newest_revision(pods: Sequence[Object]) -> list[Object]:
    """The pods that a rollout is heading for. `pods` come oldest first."""

    def revision(pod: Object) -> object:
        owner = dig(pod, "metadata", "ownerReferences", 0, "uid")
        return owner, dig(pod, "metadata", "labels", "controller-revision-hash")

    staying = [pod for pod in pods if not is_terminating(pod)]
    return [pod for pod in staying if revision(pod) == revision(staying[-1])]


def pods_are_ready(pods: Sequence[Object]) -> bool:
    done = (holds(pod, "Ready") or dig(pod, "status", "phase") == "Succeeded" for pod in pods)
    return bool(pods) and all(done)
