"""From each good Config to running resources: the drivers, their turns and their statuses."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from devloop.drivers.base import Driver, Pending, Runtime
from devloop.drivers.registry import driver_for
from devloop.engine.scheduler import ResourceFacts, Step, schedule
from devloop.engine.status import status_of
from devloop.model.config import Config
from devloop.model.events import Emit, ResourceStatus
from devloop.model.images import Images

# A pass over all resources rests this many times as long as it took, so a busy cluster leaves
# time for saves.
_REST = 4


@dataclass
class _Running:
    """A driver, and what the scheduler must remember of its resource."""

    driver: Driver
    is_triggered: bool = False
    has_started: bool = False
    has_been_ready: bool = False
    status: ResourceStatus | None = None


class Supervisor:
    """Owns a driver for each enabled resource. `run` makes a pass whenever `woken` is set."""

    def __init__(
        self, runtime: Runtime, woken: asyncio.Event, emit: Emit, after_pass: Callable[[], None]
    ) -> None:
        self._runtime, self._woken = runtime, woken
        self._emit, self._after_pass = emit, after_pass
        self._running: dict[str, _Running] = {}
        self._images = Images()
        # What the image keeper was last told.
        self._kept_images: tuple[Images, dict[str, bool]] = (self._images, {})

    @property
    def is_at_rest(self) -> bool:
        """Whether the statuses are current, and nothing is about to be applied or deleted."""
        return not self._woken.is_set() and self._runtime.cluster.is_at_rest

    def configure(self, config: Config) -> None:
        self._images = config.images
        self._runtime.cluster.configure(config)
        old, self._running = self._running, {}
        for name, resource in config.enabled.items():
            kind = driver_for(resource)
            is_same = name in old and isinstance(old[name].driver, kind)
            self._running[name] = (
                old.pop(name) if is_same else _Running(kind(resource, self._runtime))
            )
        for name, gone in old.items():
            gone.driver.close()
            if name not in self._running:
                self._emit(ResourceStatus(name, "removed"))
        for name, running in self._running.items():
            running.driver.configure(config.enabled[name])
        # At once, and not in the next pass, since a save is waiting for it.
        self._start_what_is_due()
        self._woken.set()

    def trigger(self, name: str) -> bool:
        """False if there is no such resource."""
        if (running := self._running.get(name)) is None:
            return False
        images, names = self._runtime.images, running.driver.resource.images
        brings_new_image = any(images.state(image).pending for image in names)
        # A new image brings an update by itself, and one now would run the old image again.
        running.is_triggered = running.driver.pending is Pending.CHANGES or not brings_new_image
        running.driver.supersede()
        for image in names if running.has_started else ():
            images.trigger(image)
        self._woken.set()
        return True

    def user_of(self, image: str) -> str:
        """A resource that is built from this image, directly or not."""
        for name, running in self._running.items():
            chains = map(self._images.chain, running.driver.resource.images)
            if any(each.name == image for chain in chains for each in chain):
                return name
        return ""

    async def run(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            started = time.thread_time()
            self._pass()
            self._after_pass()
            await asyncio.sleep((time.thread_time() - started) * _REST)

    def _pass(self) -> None:
        for running in self._running.values():
            running.driver.observe()
        for driver in self._start_what_is_due():
            driver.observe()
        self._publish_statuses()
        self._runtime.cluster.publish_outcomes()

    def _start_what_is_due(self) -> list[Driver]:
        self._keep_images()
        started = []
        # Asked again, since a new definition makes an image outdated.
        for name, decision in schedule(self._candidates()).items():
            if decision.step is Step.START:
                running = self._running[name]
                is_unchanged = running.has_started and running.driver.pending is Pending.NOTHING
                running.driver.update(again=is_unchanged)
                running.has_started, running.is_triggered = True, False
                started.append(running.driver)
        self._runtime.cluster.apply_desired()
        return started

    def _keep_images(self) -> None:
        """An image is first built when the turn of a resource that needs it has come."""
        users = {name: each for name, each in self._running.items() if each.driver.resource.images}
        decisions = schedule(self._candidates()) if users else {}
        automatic: dict[str, bool] = {}
        for name, running in users.items():
            resource = running.driver.resource
            if running.has_started or decisions[name].step in (Step.PREPARE, Step.START):
                for image in resource.images:
                    automatic[image] = automatic.get(image, False) or not resource.manual
        told, wanted = self._kept_images
        if automatic != wanted or (automatic and told is not self._images):
            self._kept_images = (self._images, automatic)
            self._runtime.images.update(self._images, automatic)

    def _candidates(self) -> list[ResourceFacts]:
        return [self._candidate(running) for running in self._running.values()]

    def _candidate(self, running: _Running) -> ResourceFacts:
        driver, resource = running.driver, running.driver.resource
        images = map(self._runtime.images.state, resource.images)
        return ResourceFacts(
            resource.name,
            resource.depends_on,
            resource.manual,
            resource.auto_init,
            driver.runs_alone,
            driver.pending,
            running.is_triggered,
            running.has_started,
            driver.is_updating,
            running.has_been_ready,
            all(image.reference and image.phase != "building" for image in images),
            driver.obstacle,
        )

    def _publish_statuses(self) -> None:
        candidates = self._candidates()
        decisions = schedule(candidates)
        for candidate in candidates:
            running = self._running[candidate.name]
            driver, decision = running.driver, decisions[candidate.name]
            images = {name: self._runtime.images.state(name) for name in driver.resource.images}
            status = status_of(driver.resource, candidate, decision, driver.progress, images)
            if status != running.status:
                running.status = status
                self._emit(status)
            # Either may let something start.
            if decision.step is Step.START or (
                status.state == "ready" and not running.has_been_ready
            ):
                self._woken.set()
            running.has_been_ready |= status.state == "ready"
