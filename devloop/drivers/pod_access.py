"""The logs and port-forwards of one resource's pods."""

import asyncio
import functools
from collections.abc import Sequence

from devloop.cluster.marks import is_terminating, uid
from devloop.cluster.pods.forward import Forwarder
from devloop.cluster.pods.logs import LogFollower
from devloop.cluster.pods.watch import container_statuses
from devloop.cluster.readiness import holds
from devloop.diagnostics import Report
from devloop.drivers.base import Runtime
from devloop.drivers.cluster_session import Connection
from devloop.manifests.objects import Object, dig
from devloop.model.resources import PortForward, Resource

# The last lines of a pod that has gone may still be on their way.
_LAST_LINES_WITHIN = 2.0


class PodAccess:
    """Owns a follower for each container and a listener for each port. None outlives `close`."""

    def __init__(self, runtime: Runtime, report: Report) -> None:
        self._runtime, self._report = runtime, report
        # By the pod's uid and the container's name.
        self._followers: dict[tuple[str, str], tuple[LogFollower, asyncio.Task[None]]] = {}
        self._forwarders: dict[PortForward, tuple[Forwarder, asyncio.Task[None]]] = {}

    def follow(
        self,
        connection: Connection,
        resource: Resource,
        ports: Sequence[PortForward],
        pods: Sequence[Object],
    ) -> None:
        self._follow_logs(connection, resource.name, pods)
        self._forward(connection, resource, ports, pods)

    def close(self) -> None:
        for _, task in (*self._followers.values(), *self._forwarders.values()):
            task.cancel()
        self._followers, self._forwarders = {}, {}

    def _follow_logs(self, connection: Connection, name: str, pods: Sequence[Object]) -> None:
        present = set()
        has_several = sum(not is_terminating(pod) for pod in pods) > 1
        for pod in pods:
            statuses = container_statuses(pod)
            for status in statuses:
                present.add(key := (uid(pod), status["name"]))
                if key not in self._followers:
                    source = name
                    source += (
                        f"/{pod['metadata']['name'].rpartition('-')[2]}" if has_several else ""
                    )
                    source += f"/{status['name']}" if len(statuses) > 1 else ""
                    show = functools.partial(self._runtime.log, source)
                    is_inherited = uid(pod) in connection.pods.inherited
                    follower = LogFollower(connection.client, pod, status, show, is_inherited)
                    self._followers[key] = (
                        follower,
                        self._runtime.tasks.create_task(follower.run()),
                    )
                self._followers[key][0].update(status)
        for key in self._followers.keys() - present:
            follower, task = self._followers.pop(key)
            follower.update(None)
            asyncio.get_running_loop().call_later(_LAST_LINES_WITHIN, task.cancel)

    def _forward(
        self,
        connection: Connection,
        resource: Resource,
        ports: Sequence[PortForward],
        pods: Sequence[Object],
    ) -> None:
        for port in self._forwarders.keys() - set(ports):
            self._forwarders.pop(port)[1].cancel()
        running = [pod for pod in pods if dig(pod, "status", "phase") == "Running"]
        best = max(
            reversed(running),
            key=lambda pod: (not is_terminating(pod), holds(pod, "Ready")),
            default=None,
        )
        for port in ports:
            if port not in self._forwarders:
                where = functools.partial(resource.where, "port_forwards")
                forwarder = Forwarder(connection.client, port, self._report, where)
                self._forwarders[port] = (
                    forwarder,
                    self._runtime.tasks.create_task(forwarder.run()),
                )
            self._forwarders[port][0].follow(best)
