"""Keeps the images in use built, and their running containers in sync."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from devloop.cluster.api.client import Client
from devloop.diagnostics import Report
from devloop.images.builder import Builder, Log
from devloop.images.containers import Cluster, Container, containers_of
from devloop.images.delivery import choose_delivery
from devloop.images.inject import Injector
from devloop.images.kept import Definition, KeptImage
from devloop.manifests.objects import Manifest, Object
from devloop.model.destination import Destination
from devloop.model.images import Images, ImageState
from devloop.watch.inputs import is_scratch
from devloop.watch.service import WatchService


class ImageKeeper:
    """Owns a KeptImage for each image in use, and their tasks. It belongs to the event loop."""

    def __init__(
        self,
        watch: WatchService,
        report: Report,
        log: Log,
        on_change: Callable[[], None],
        use_cache: bool,
    ) -> None:
        self._watch, self._report, self._log, self._on_change = watch, report, log, on_change
        self._builder = Builder(watch.project, log, use_cache)
        self._images = Images()
        self._wanted: Mapping[str, bool] = {}
        self._cluster: Cluster | None = None
        self._kept: dict[str, KeptImage] = {}
        # By owner, each container and whether it has crashed.
        self._containers: dict[str, dict[Container, bool]] = {}
        self._injector = Injector()
        self._tasks: set[asyncio.Task[None]] = set()
        self._crashes: asyncio.Queue[BaseException] = asyncio.Queue()

    def connect(self, destination: Destination, client: Client) -> None:
        self._cluster = Cluster(destination, client)
        self._define()

    def update(self, images: Images, wanted: Mapping[str, bool]) -> None:
        """`wanted` says of each image in use whether it follows saves without a trigger."""
        self._images, self._wanted = images, wanted
        for name in self._kept.keys() - wanted.keys():
            self._kept.pop(name).close()
        for name in wanted:
            if name not in self._kept:
                self._kept[name] = self._keep(name)
            self._kept[name].watch(images.chain(name), images.unwatched or is_scratch)
        self._define()
        self._share_containers()

    def trigger(self, name: str) -> None:
        if kept := self._kept.get(name):
            kept.trigger()

    def state(self, name: str) -> ImageState:
        return self._kept[name].state if name in self._kept else ImageState()

    def inject(self, manifest: Manifest) -> Manifest:
        references = {name: kept.state.reference for name, kept in self._kept.items()}
        return self._injector.inject(manifest, self._images, references)

    def set_pods(self, owner: str, pods: Sequence[Object]) -> None:
        found = {container: container.has_crashed for container in containers_of(pods)}
        if found != self._containers.get(owner, {}):
            self._containers[owner] = found
            self._share_containers()

    async def run(self) -> None:
        """Until it is cancelled, or one of its tasks meets a bug."""
        try:
            raise await self._crashes.get()
        finally:
            # At once, or a last file event could start another task.
            for kept in self._kept.values():
                kept.close()
            tasks = list(self._tasks)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _keep(self, name: str) -> KeptImage:
        return KeptImage(
            name, self._watch, self._builder, self._spawn, self._report, self._log, self._on_change
        )

    def _define(self) -> None:
        if self._cluster and self._kept:
            delivery = choose_delivery(self._cluster.destination, self._images.registry)
            for name, kept in self._kept.items():
                definition = Definition(self._images.chain(name), self._cluster, delivery)
                kept.define(definition, automatic=self._wanted[name])

    def _share_containers(self) -> None:
        containers = {each for found in self._containers.values() for each in found}
        for kept in self._kept.values():
            kept.set_containers(containers)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._crashes.put_nowait(error)
