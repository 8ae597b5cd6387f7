"""Which resources may update now: a pure function of their state."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from devloop.drivers.base import Pending


@dataclass(frozen=True)
class ResourceFacts:
    """All that the scheduler knows of a resource."""

    name: str
    depends_on: tuple[str, ...] = ()
    manual: bool = False
    auto_init: bool = True
    # While its update runs, no other starts.
    runs_alone: bool = False

    pending: Pending = Pending.NOTHING
    is_triggered: bool = False
    has_started: bool = False
    is_updating: bool = False
    has_been_ready: bool = False
    has_its_images: bool = True
    # What it lacks apart from other resources, such as a cluster.
    obstacle: str = ""

    @property
    def is_due(self) -> bool:
        is_first = self.auto_init and not self.has_started
        # A manual resource's image is only built on a trigger, which this update completes.
        follows_image = self.pending is Pending.NEW_IMAGE
        follows_files = self.pending is Pending.CHANGES and not self.manual
        return self.is_triggered or is_first or follows_image or follows_files


class Step(Enum):
    # Nothing is due.
    REST = auto()
    # For an obstacle or for other resources.
    WAIT = auto()
    # For its images, or for the end of its own last update.
    PREPARE = auto()
    START = auto()


@dataclass(frozen=True)
class Decision:
    step: Step
    obstacle: str = ""
    waiting_for: tuple[str, ...] = ()


def schedule(candidates: Sequence[ResourceFacts]) -> dict[str, Decision]:
    """In the order in which to start them. Those that run alone have the first turn."""
    has_been_ready = {each.name for each in candidates if each.has_been_ready}
    running_alone = [each.name for each in candidates if each.runs_alone and each.is_updating]
    decisions = {}
    for candidate in sorted(candidates, key=lambda each: not each.runs_alone):
        decision = decisions[candidate.name] = _decide(candidate, has_been_ready, running_alone)
        if decision.step is Step.START and candidate.runs_alone:
            running_alone.append(candidate.name)
    return decisions


def _decide(
    candidate: ResourceFacts, has_been_ready: set[str], running_alone: list[str]
) -> Decision:
    if not candidate.is_due:
        return Decision(Step.REST)
    if candidate.obstacle:
        return Decision(Step.WAIT, obstacle=candidate.obstacle)
    # Dependencies hold back only a first update that nobody has asked for.
    is_held = not (candidate.has_started or candidate.is_triggered)
    awaited = [name for name in candidate.depends_on if is_held and name not in has_been_ready]
    awaited += [name for name in running_alone if name != candidate.name and name not in awaited]
    if awaited:
        return Decision(Step.WAIT, waiting_for=tuple(awaited))
    if candidate.is_updating or not candidate.has_its_images:
        return Decision(Step.PREPARE)
    return Decision(Step.START)
