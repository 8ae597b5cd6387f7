"""A resource at run time: when it may update, and what it shares with the others."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from devloop.cluster.api.client import Client
from devloop.cluster.apply.applier import Applier
from devloop.cluster.apply.pruner import Pruner
from devloop.cluster.pods.watch import PodWatch
from devloop.images.keeper import ImageKeeper
from devloop.loop.board import Board
from devloop.loop.custom_deploys import CustomDeploys
from devloop.loop.resource_pods import ResourcePods
from devloop.model.events import ResourceState, ResourceStatus
from devloop.model.resources import Link, Resource


@dataclass(frozen=True)
class Cluster:
    client: Client
    applier: Applier
    pruner: Pruner
    pods: PodWatch
    custom_deploys: CustomDeploys


@dataclass
class Shared:
    board: Board
    # Takes the source and the line.
    log: Callable[[str, str], Awaitable[None]]
    on_change: Callable[[], None]
    tasks: asyncio.TaskGroup
    images: ImageKeeper
    cluster: Cluster | None = None
    # Held by a local_resource that allows nothing in parallel.
    exclusive: asyncio.Lock = field(default_factory=asyncio.Lock)


class Unit:
    def __init__(self, resource: Resource, shared: Shared) -> None:
        self.resource, self.shared = resource, shared
        self.started = self.requested = self.changed = self.has_been_ready = False
        # Why it may not update now.
        self.held = ""
        self.pods = ResourcePods(shared.board, shared.log, shared.tasks)

    @property
    def is_due(self) -> bool:
        first = self.resource.auto_init and not self.started
        return self.requested or first or (self.changed and not self.resource.manual)

    def trigger(self) -> None:
        images = self.shared.images
        pending = [name for name in self.resource.images if images.state(name).pending]
        # A new image brings an update by itself, and one now would run the old image again.
        self.requested = self.changed or not pending
        for name in self.resource.images if self.started else ():
            images.trigger(name)

    def close(self) -> None:
        self.pods.close()
        self.shared.images.set_pods(self.resource.name, [])

    def progress(self) -> tuple[ResourceState, str]:
        """Once it has started."""
        raise NotImplementedError

    def status(self) -> ResourceStatus:
        resource = self.resource
        state, detail = self.progress() if self.started else ("idle", "trigger it to start")
        images = [(name, self.shared.images.state(name)) for name in resource.images]
        unbuilt = [(name, image) for name, image in images if image.phase != "ready"]
        if self.is_due and self.held:
            state, detail = "waiting", self.held
        elif unbuilt and (self.started or self.is_due):
            name, image = max(unbuilt, key=lambda pair: pair[1].phase == "failed")
            state, detail = (
                "failed" if image.phase == "failed" else "building",
                image.detail or name,
            )
        elif self.is_due:
            state, detail = "updating", ""
        self.has_been_ready |= state == "ready"
        forwards = (Link(forward.url, forward.name) for forward in resource.port_forwards)
        pending = (self.changed and resource.manual) or any(image.pending for _, image in images)
        links = (*forwards, *resource.links)
        return ResourceStatus(resource.name, state, detail, pending, links, resource.labels)

    def images_are_built(self) -> bool:
        states = map(self.shared.images.state, self.resource.images)
        return all(state.reference and state.phase != "building" for state in states)
