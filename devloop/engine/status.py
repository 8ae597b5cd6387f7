"""What is said of a resource: a pure function of its driver's progress, its images and its turn."""

from collections.abc import Mapping

from devloop.diagnostics import listing
from devloop.drivers.base import Pending, Progress
from devloop.engine.scheduler import Decision, ResourceFacts, Step
from devloop.model.events import ResourceStatus
from devloop.model.images import ImageState
from devloop.model.resources import Resource


def status_of(
    resource: Resource,
    candidate: ResourceFacts,
    decision: Decision,
    progress: Progress,
    images: Mapping[str, ImageState],
) -> ResourceStatus:
    state, detail = _shown(candidate, decision, progress, images)
    has_changes = candidate.manual and candidate.pending is Pending.CHANGES
    return ResourceStatus(
        resource.name,
        state,
        detail,
        pending=has_changes or any(image.pending for image in images.values()),
        links=(*resource.spec.links, *resource.links),
        labels=resource.labels,
        waiting_for=decision.waiting_for,
    )


def _shown(
    candidate: ResourceFacts,
    decision: Decision,
    progress: Progress,
    images: Mapping[str, ImageState],
) -> Progress:
    if decision.step is Step.WAIT:
        return Progress(
            "waiting", decision.obstacle or f"waiting for {listing(decision.waiting_for)}"
        )
    if decision.step is Step.REST and not candidate.has_started:
        return Progress("idle", "trigger it to start")
    for phase in ("failed", "building"):
        for name, image in images.items():
            if image.phase == phase:
                return Progress("failed" if phase == "failed" else "building", image.detail or name)
    if decision.step is Step.REST or candidate.is_updating:
        return progress
    return Progress("updating")
