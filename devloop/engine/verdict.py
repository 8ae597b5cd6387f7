"""`devloop ci`: deciding when a deployment has failed for good."""

from collections.abc import Iterator
from typing import NamedTuple

from devloop.diagnostics import Diagnostic
from devloop.engine.state import RunState
from devloop.model.events import ResourceStatus
from devloop.model.resources import Limits

# A rollout shows its old pods' troubles for a moment, and a restarting server is soon back.
_PATIENCE = 1.5
_PATIENCE_WITH_CLUSTER = 5.0
# These decide through their resource's state, or do not matter without someone to connect.
_OF_PODS = ("pod-crashed", "pod-image", "pod-config")
_OF_PORTS = ("port-busy",)


class Deadline(NamedTuple):
    """The failure that stands at this time, unless something changes before."""

    at: float
    failure: Diagnostic


class Verdict:
    """Owns since when each state and each error has lasted."""

    def __init__(self, began: float) -> None:
        self._began = began
        self._since: dict[object, float] = {}

    def next_deadline(self, state: RunState, limits: Limits, now: float) -> Deadline | None:
        errors = [found for found in state.diagnostics.values() if found.severity == "error"]
        keys = [*((s.name, s.state) for s in state.resources.values()), *(e.code for e in errors)]
        self._since = {key: self._since.get(key, now) for key in keys}
        deadlines = [
            *self._of_resources(state, errors, limits),
            *self._of_errors(errors),
            *self._of_the_run(state, limits),
        ]
        return min(deadlines, key=lambda deadline: deadline.at, default=None)

    def _of_resources(
        self, state: RunState, errors: list[Diagnostic], limits: Limits
    ) -> Iterator[Deadline]:
        for status in state.resources.values():
            name, since = status.name, self._since[status.name, status.state]
            if status.state == "failed":
                codes = {error.code for error in errors if error.resource == name}
                grace = limits.grace_period if codes and codes <= set(_OF_PODS) else 0
                yield Deadline(since + _PATIENCE + grace, _failed(f"{name} failed", [status]))
            elif status.state == "starting" and (limit := limits.readiness_timeout):
                yield Deadline(
                    since + limit, _failed(f"{name} is not ready after {limit:g} s", [status])
                )
            elif any(state.resources[other].state == "idle" for other in status.waiting_for):
                message = f"{name} waits for a resource that starts only by hand"
                yield Deadline(since, _failed(message, [status]))

    def _of_errors(self, errors: list[Diagnostic]) -> Iterator[Deadline]:
        for error in errors:
            if error.code not in _OF_PODS + _OF_PORTS:
                yield Deadline(
                    self._since[error.code] + _PATIENCE_WITH_CLUSTER, _failed(error.message, [])
                )

    def _of_the_run(self, state: RunState, limits: Limits) -> Iterator[Deadline]:
        if limits.timeout:
            what = "not all is ready" if state.last_render else "the Devfile has not been rendered"
            failure = _failed(f"{what} after {limits.timeout:g} s", unready(state))
            yield Deadline(self._began + limits.timeout, failure)


def unready(state: RunState) -> list[ResourceStatus]:
    return [status for status in state.resources.values() if status.state not in ("ready", "idle")]


def _failed(message: str, statuses: list[ResourceStatus]) -> Diagnostic:
    notes = tuple(f"{status.name}: {status.detail or status.state}" for status in statuses)
    fix = "see the diagnostics above; ci_settings() changes how long devloop waits"
    return Diagnostic("ci-failed", message, notes=notes, help=fix)
