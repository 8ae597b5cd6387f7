"""What devloop does for the pods of one resource: logs, port-forwards and diagnostics."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Sequence

from devloop.cluster.api.client import Client
from devloop.cluster.marks import is_terminating, uid
from devloop.cluster.pods.forward import Forwarder
from devloop.cluster.pods.logs import LogFollower, last_lines
from devloop.cluster.pods.trouble import PodTrouble, pod_trouble
from devloop.cluster.pods.watch import PodWatch, container_statuses
from devloop.cluster.readiness import holds
from devloop.diagnostics import Diagnostic, Span
from devloop.loop.board import Board
from devloop.manifests.objects import FieldPath, Object, dig
from devloop.model.resources import PortForward, Resource

# A crashing container runs for a moment each time, and that is not yet a recovery.
_PROVE_RECOVERY = 4.0


class ResourcePods:
    def __init__(
        self, board: Board, log: Callable[[str, str], Awaitable[None]], tasks: asyncio.TaskGroup
    ) -> None:
        self._board, self._log, self._tasks = board, log, tasks
        self._followers: dict[tuple[str, str], LogFollower] = {}
        self._forwarders: dict[PortForward, tuple[Forwarder, asyncio.Task[None]]] = {}
        self._explaining: asyncio.Task[None] | None = None
        self._troubled_pod = ""
        self._fine_since: float | None = None
        self.trouble: PodTrouble | None = None

    def follow(
        self, resource: Resource, client: Client, watch: PodWatch, pods: Sequence[Object]
    ) -> None:
        present = set()
        for pod in pods:
            statuses = container_statuses(pod)
            for status in statuses:
                present.add(key := (uid(pod), status["name"]))
                if key not in self._followers:
                    parts = [
                        resource.name,
                        pod["metadata"]["name"].rpartition("-")[2],
                        status["name"],
                    ]
                    shown = (True, sum(not is_terminating(p) for p in pods) > 1, len(statuses) > 1)
                    source = "/".join(part for part, show in zip(parts, shown, strict=True) if show)
                    show = functools.partial(self._log, source)
                    self._followers[key] = LogFollower(
                        client, pod, status, show, key[0] in watch.inherited
                    )
                    self._tasks.create_task(self._followers[key].run())
                self._followers[key].update(status)
        for key in self._followers.keys() - present:
            self._followers.pop(key).update(None)
        self._forward(resource, client, pods)

    def diagnose(
        self,
        client: Client,
        watch: PodWatch,
        pods: Sequence[Object],
        name: str,
        locate: Callable[[FieldPath], Span | None],
        look_again: Callable[[], None],
    ) -> None:
        found = ((pod, pod_trouble(pod, watch.warnings(pod))) for pod in pods)
        troubles = sorted(
            ((p, t) for p, t in found if t), key=lambda x: uid(x[0]) != self._troubled_pod
        )
        if not troubles:
            same_pod = any(uid(pod) == self._troubled_pod for pod in pods)
            if same_pod and self.trouble and self.trouble.container:
                if self._fine_since is None:
                    self._fine_since = time.monotonic()
                    asyncio.get_running_loop().call_later(_PROVE_RECOVERY + 0.05, look_again)
                if time.monotonic() - self._fine_since < _PROVE_RECOVERY:
                    return
            self._clear()
            return
        (pod, trouble), self._fine_since = troubles[0], None
        if not self.trouble or (trouble.code, trouble.message) != (
            self.trouble.code,
            self.trouble.message,
        ):
            if self._explaining:
                self._explaining.cancel()
            self._explaining = self._tasks.create_task(
                self._explain(client, pod, trouble, name, locate)
            )
        self.trouble, self._troubled_pod = trouble, uid(pod)

    def close(self) -> None:
        self._clear()
        while self._followers:
            self._followers.popitem()[1].update(None)
        while self._forwarders:
            self._forwarders.popitem()[1][1].cancel()

    def _clear(self) -> None:
        if self._explaining:
            self._explaining.cancel()
        self.trouble, self._troubled_pod, self._fine_since, self._explaining = None, "", None, None
        self._board.set(self)

    async def _explain(
        self,
        client: Client,
        pod: Object,
        trouble: PodTrouble,
        name: str,
        locate: Callable[[FieldPath], Span | None],
    ) -> None:
        lines = await last_lines(client, pod, trouble.container) if trouble.container else []
        notes = (*trouble.notes, *(f"log: {line}" for line in lines))
        message, where = f"{name}: {trouble.message}", locate(trouble.field)
        self._board.set(
            self, [Diagnostic(trouble.code, message, where, notes=notes, help=trouble.help)]
        )

    def _forward(self, resource: Resource, client: Client, pods: Sequence[Object]) -> None:
        for forward in self._forwarders.keys() - set(resource.port_forwards):
            self._forwarders.pop(forward)[1].cancel()
        running = [pod for pod in pods if dig(pod, "status", "phase") == "Running"]
        best = max(
            reversed(running),
            key=lambda p: (not is_terminating(p), holds(p, "Ready")),
            default=None,
        )
        for forward in resource.port_forwards:
            if forward not in self._forwarders:
                where = functools.partial(resource.where, "port_forwards")
                forwarder = Forwarder(client, forward, self._board.set, where)
                self._forwarders[forward] = (forwarder, self._tasks.create_task(forwarder.run()))
            self._forwarders[forward][0].follow(best)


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
