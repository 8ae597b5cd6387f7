"""What every driver does, and what it has to work with."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from devloop.diagnostics import Diagnostic, Report
from devloop.drivers.activity import Activity
from devloop.drivers.cluster_session import ClusterSession
from devloop.drivers.departed import CustomDeploys
from devloop.images.keeper import ImageKeeper
from devloop.model.events import ResourceState
from devloop.model.resources import Resource
from devloop.process.children import OnLine
from devloop.watch.service import WatchService


@dataclass(frozen=True)
class Runtime:
    """What the drivers share."""

    tasks: asyncio.TaskGroup
    report: Report
    # Takes the source and the line.
    log: Callable[[str, str], Awaitable[None]]
    # To be called when `observe` may find something new, or a property has changed.
    on_change: Callable[[], None]
    watch: WatchService
    images: ImageKeeper
    cluster: ClusterSession
    # The environment variables that the last good load has set.
    variables_set: Callable[[], dict[str, str]]
    activity: Activity = field(default_factory=Activity)

    def report_of(self, resource: str) -> Report:
        """For diagnostics that are about this resource."""

        def report(owner: object, diagnostics: Iterable[Diagnostic]) -> None:
            self.report(owner, [replace(found, resource=resource) for found in diagnostics])

        return report

    def references(self, resource: Resource) -> list[str]:
        """Of the last good builds of its images."""
        return [self.images.state(name).reference for name in resource.images]


class Pending(Enum):
    """What the next update would bring."""

    NOTHING = auto()
    NEW_IMAGE = auto()
    # Of its files or its definition, perhaps with a new image as well.
    CHANGES = auto()


class Progress(NamedTuple):
    state: ResourceState
    detail: str = ""


class Driver(ABC):
    """Updates, observes and takes down one resource. Reading a property starts nothing."""

    def __init__(self, resource: Resource, runtime: Runtime) -> None:
        self.resource, self._runtime = resource, runtime

    @abstractmethod
    def configure(self, resource: Resource) -> None:
        """After each good render, the first included. It only notes what has changed."""

    @abstractmethod
    def update(self, *, again: bool) -> None:
        """Begin to bring the resource in line. `again` is a trigger with nothing pending."""

    @abstractmethod
    def supersede(self) -> None:
        """A trigger has come, so an update that is stuck should give way."""

    @abstractmethod
    def observe(self) -> None:
        """Bring logs, forwards, diagnostics and `progress` in line with what is running."""

    @abstractmethod
    def close(self) -> None:
        """The resource has left the Devfile. End all that was started for it."""

    @classmethod
    @abstractmethod
    async def take_down(cls, resource: Resource, deploys: CustomDeploys, show: OnLine) -> None:
        """For `down`: remove what the record's objects do not cover. Raises Problem."""

    @property
    @abstractmethod
    def pending(self) -> Pending: ...

    @property
    @abstractmethod
    def progress(self) -> Progress:
        """Since the last update."""

    @property
    def is_updating(self) -> bool:
        """While it is, no second update starts."""
        return False

    @property
    def runs_alone(self) -> bool:
        """Whether every other update waits for this one."""
        return False

    @property
    def obstacle(self) -> str:
        """Why it cannot update now."""
        return ""
