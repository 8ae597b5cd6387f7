"""The containers that run one image: syncing into them, and replacing their pods."""

import asyncio
import os
from collections.abc import Callable, Collection, Coroutine
from pathlib import Path
from typing import Any

from devloop.cluster.api.client import ApiError
from devloop.diagnostics import Diagnostic
from devloop.images.containers import Cluster, Container
from devloop.images.follower import Follower
from devloop.images.sync import local_path
from devloop.images.sync_mark import marked_paths
from devloop.model.images import Image
from devloop.process.children import OnLine

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Replicas:
    """Owns a Follower for each running container of the last good build, and what they should hold."""

    def __init__(
        self,
        files: Collection[Path],
        spawn: Spawn,
        show: OnLine,
        on_outcome: Callable[[Diagnostic | None], None],
    ) -> None:
        self._files, self._spawn, self._show, self._on_outcome = files, spawn, show, on_outcome
        self._built: tuple[Image, str, Cluster] | None = None
        # What a new container needs on top of the image.
        self.synced: set[Path] = set()
        self._containers: Collection[Container] = ()
        self._followers: dict[Container, tuple[Follower, asyncio.Task[None]]] = {}
        # The UIDs of the pods that this run has seen with the image running, or has replaced.
        self._known_pods: set[str] = set()
        # Those that are being brought back in step after an earlier run.
        self._restoring: set[Container] = set()
        self._left_stale: dict[Container, Diagnostic] = {}
        # Those that have not got the last change. Their crash says nothing of the present files.
        self._outdated: set[Container] = set()

    @property
    def can_sync(self) -> bool:
        return bool(self._followers)

    @property
    def is_restoring(self) -> bool:
        return bool(self._restoring)

    @property
    def problems(self) -> list[Diagnostic]:
        found = (follower.problem for follower, _ in self._followers.values())
        errors = [each for each in found if each and each.severity == "error"]
        return [*errors, *self._left_stale.values()]

    def set_image(
        self, image: Image, reference: str, cluster: Cluster, changed: Collection[Path]
    ) -> None:
        """After a build. If it gave the same image, containers still need what has `changed`."""
        if self._built:
            self._outdated = set(self._containers)
        self._built, self.synced = (image, reference, cluster), set()
        self._reconcile()
        for follower, _ in self._followers.values():
            follower.image = image
            follower.sync(changed)

    def sync(self, changed: Collection[Path], differing_from_image: Collection[Path]) -> None:
        self.synced.difference_update(changed)
        self.synced.update(path for path in changed if path in differing_from_image)
        for follower, _ in self._followers.values():
            follower.sync(changed)
        self._outdated = set(self._containers)
        self._reconcile()

    def set_containers(self, containers: Collection[Container]) -> None:
        self._containers = containers
        self._reconcile()

    def close(self) -> None:
        for _, task in self._followers.values():
            task.cancel()

    def _reconcile(self) -> None:
        if self._built is None:
            return
        image, reference, cluster = self._built
        ours = [each for each in self._containers if each.reference == reference]
        running = {each for each in ours if not each.has_crashed}
        self._restoring &= running
        self._left_stale = {c: found for c, found in self._left_stale.items() if c in running}
        for container in self._followers.keys() - (running if image.live_update.syncs else set()):
            follower, task = self._followers.pop(container)
            task.cancel()
            if not follower.is_behind:
                self._outdated.discard(container)
        for container in ours:
            if container.has_crashed:
                self._recover(container, cluster)
            elif container not in self._followers and container not in self._restoring:
                self._adopt(container, image, cluster)

    def _recover(self, container: Container, cluster: Cluster) -> None:
        """A new pod starts at once, where the kubelet would wait for up to five minutes."""
        was_synced_earlier = container.sync_mark and container.pod_uid not in self._known_pods
        if container.is_replaceable and (container in self._outdated or was_synced_earlier):
            self._outdated.discard(container)
            self._known_pods.add(container.pod_uid)
            self._spawn(self._replace(container, cluster, "it crashed on files that have changed"))

    def _adopt(self, container: Container, image: Image, cluster: Cluster) -> None:
        self._known_pods.add(container.pod_uid)
        leftovers = self._leftovers(container, image)
        if leftovers is None and container not in self._left_stale:
            if container.is_replaceable:
                self._restoring.add(container)
                self._spawn(self._replace(container, cluster, "an earlier run synced into it"))
                return
            self._left_stale[container] = _stale(container, image, "no controller would replace it")
        if not image.live_update.syncs:
            return

        def on_outcome(follower: Follower) -> None:
            self._restoring.discard(container)
            self._on_outcome(follower.problem)

        follower = Follower(container, cluster, image, self._files, self._show, on_outcome)
        follower.sync(self.synced.union(leftovers or ()))
        if image.live_update.initial_sync:
            follower.sync_everything()
        if leftovers:
            self._restoring.add(container)
        self._followers[container] = (follower, self._spawn(follower.run()))

    def _leftovers(self, container: Container, image: Image) -> set[Path] | None:
        """The files to sync to undo an earlier run's syncs. None if syncing cannot undo them."""
        if (remotes := marked_paths(container)) is None:
            return None
        found = set()
        for remote in remotes:
            path = local_path(image.live_update, remote)
            if path is None or (path not in self._files and os.path.lexists(path)):
                return None
            found.add(path)
        return found

    async def _replace(self, container: Container, cluster: Cluster, reason: str) -> None:
        await self._show(f"replacing pod {container.pod}: {reason}")
        try:
            await cluster.delete_pod(container)
        except ApiError as error:
            await self._show(f"pod {container.pod} cannot be replaced: {error.message}")
            if self._built and container in self._restoring:
                self._restoring.discard(container)
                self._left_stale[container] = _stale(container, self._built[0], error.message)
                self._reconcile()
                self._on_outcome(None)


def _stale(container: Container, image: Image, reason: str) -> Diagnostic:
    return Diagnostic(
        "live-update-stale",
        f"pod {container.pod} may still hold files that an earlier run synced into it",
        image.span,
        notes=(f"a sync cannot put them back, and the pod was not deleted: {reason}",),
        help="delete the pod, and trigger its resource",
    )
