"""Keeps the images in use built, and their running containers in sync."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

from devloop.diagnostics import Report
from devloop.images.builder import Builder, Log
from devloop.images.containers import Container, running_containers
from devloop.images.delivery import choose_delivery
from devloop.images.files import BuildReading, ImageFiles
from devloop.images.inject import Injector
from devloop.images.kept import KeptImage, Services
from devloop.manifests.objects import Manifest, Object
from devloop.model.destination import Destination
from devloop.model.images import Images, ImageState
from devloop.process.waiting import woken_within
from devloop.watch.inputs import Inputs, is_scratch
from devloop.watch.service import Records, WatchService

_MOMENT, _AFTER_A_SYNC = 0.003, 0.05
# Without a file event, a scan waits this many times as long as the last one took.
_REST, _LONGEST_REST = 250, 30.0


class ImageKeeper:
    """Every method belongs to the event loop's thread."""

    def __init__(
        self,
        watch: WatchService,
        report: Report,
        log: Log,
        on_change: Callable[[], None],
        use_cache: bool,
    ) -> None:
        self._watch, self._woken = watch, asyncio.Event()
        builder = Builder(watch.project, BuildReading, log, use_cache)
        self._services = Services(builder, report, log, on_change, self._spawn)
        self._images = Images()
        self._destination: Destination | None = None
        self._kept: dict[str, KeptImage] = {}
        self._containers: dict[str, set[Container]] = {}
        self._injector = Injector()
        self._tasks: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None

    def connect(self, destination: Destination) -> None:
        self._destination = destination
        self._wake()

    def update(self, images: Images, wanted: Mapping[str, bool]) -> None:
        self._images = images
        for name in self._kept.keys() - wanted.keys():
            self._kept.pop(name).close()
        for name, automatic in wanted.items():
            chain = images.chain(name)
            files = ImageFiles(chain, self._unwatched)
            if name not in self._kept:
                self._kept[name] = KeptImage(chain, files, self._services)
            kept = self._kept[name]
            kept.automatic = automatic
            if kept.chain != chain:
                kept.redefine(chain, files)
            kept.chain = chain  # its lines in the Devfile may have moved
        self._share_containers()
        self._wake()

    def trigger(self, name: str) -> None:
        if kept := self._kept.get(name):
            kept.triggered = True
            self._wake()

    def state(self, name: str) -> ImageState:
        return self._kept[name].state if name in self._kept else ImageState()

    def inject(self, manifest: Manifest) -> Manifest:
        references = {name: kept.state.reference for name, kept in self._kept.items()}
        return self._injector.inject(manifest, self._images, references)

    def set_pods(self, owner: str, pods: Sequence[Object]) -> None:
        running = set(running_containers(pods))
        if running != self._containers.get(owner, set()):
            self._containers[owner] = running
            self._share_containers()

    async def run(self) -> None:
        changes = self._watch.subscribe(self._on_change)
        woken, scan_at, quiet_until = True, 0.0, 0.0
        try:
            while not self._crash:
                watched = [kept.files for kept in self._kept.values()]
                # A scan of a large context takes longer than a sync, and would slow one under way.
                if woken and await asyncio.to_thread(_glance, watched):
                    self._consider()
                    scan_at = quiet_until = min(scan_at, time.monotonic() + _AFTER_A_SYNC)
                elif woken:
                    scan_at = min(scan_at, max(time.monotonic() + _MOMENT, quiet_until))
                if time.monotonic() >= scan_at:
                    cost = await asyncio.to_thread(_scan, watched)
                    scan_at = time.monotonic() + min(max(cost * _REST, 1), _LONGEST_REST)
                    changes.follow(Records(self._inputs()))
                    self._consider()
                settled = all(files.is_settled for files in watched)
                pause = max(scan_at - time.monotonic(), 0.001) if settled else _MOMENT
                woken = await woken_within(self._woken, pause) or not settled
                self._woken.clear()
            raise self._crash
        finally:
            tasks = list(self._tasks)
            for task in tasks:
                task.cancel()
            changes.close()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _consider(self) -> None:
        if self._destination and self._kept:
            delivery = choose_delivery(self._destination, self._images.registry)
            for kept in list(self._kept.values()):
                kept.consider(self._destination, delivery)

    def _share_containers(self) -> None:
        running = {each for found in self._containers.values() for each in found}
        for kept in list(self._kept.values()):
            kept.set_containers(running)

    def _inputs(self) -> list[Inputs]:
        return [record for kept in self._kept.values() for record in kept.files.inputs]

    def _unwatched(self, path: Path, is_folder: bool) -> bool:
        return (self._images.unwatched or is_scratch)(path, is_folder)

    def _wake(self) -> None:
        self._woken.set()

    async def _on_change(self, paths: set[Path]) -> None:
        self._woken.set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._crash = self._crash or task.exception()
            self._wake()


def _glance(watched: list[ImageFiles]) -> bool:
    return bool([files for files in watched if files.glance()])


def _scan(watched: list[ImageFiles]) -> float:
    """Returns the processor time that it took."""
    started = time.thread_time()
    for files in watched:
        files.scan()
    return time.thread_time() - started
