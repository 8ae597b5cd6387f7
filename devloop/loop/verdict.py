"""`devloop ci`: deciding when a deployment has succeeded, or has failed for good."""

import time
from collections.abc import Iterable, Mapping

from devloop.diagnostics import Diagnostic
from devloop.model.events import ResourceStatus
from devloop.model.resources import Limits

# A rollout shows its old pods' troubles for a moment, and a restarting server is soon back.
_PATIENCE = 1.5
_PATIENCE_WITH_CLUSTER = 5.0


class Verdict:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._since: dict[object, float] = {}

    def failure(
        self, statuses: Mapping[str, ResourceStatus], standing: Iterable[Diagnostic], limits: Limits
    ) -> Diagnostic | None:
        now, errors = time.monotonic(), [d for d in standing if d.severity == "error"]
        keys = [*((s.name, s.state) for s in statuses.values()), *(error.code for error in errors)]
        self._since = {key: self._since.get(key, now) for key in keys}
        only_pods = bool(errors) and all(error.code.startswith("pod-") for error in errors)
        for status in statuses.values():
            lasted = now - self._since[status.name, status.state]
            if status.state == "failed" and lasted > _PATIENCE + limits.grace_period * only_pods:
                return _failed(f"{status.name} failed", [status])
            if status.state == "starting" and 0 < limits.readiness_timeout < lasted:
                return _failed(
                    f"{status.name} is not ready after {limits.readiness_timeout:g} s", [status]
                )
            needs = status.detail.removeprefix("waiting for ")
            if status.state == "waiting" and needs in statuses and statuses[needs].state == "idle":
                return _failed(
                    f"{status.name} waits for a resource that starts only by hand", [status]
                )
        for error in errors:
            if not error.code.startswith(("pod-", "port-")):
                if now - self._since[error.code] > _PATIENCE_WITH_CLUSTER:
                    return _failed(error.message, [])
        if 0 < limits.timeout < now - self._began:
            return _failed(f"not all is ready after {limits.timeout:g} s", unready(statuses))
        return None


def unready(statuses: Mapping[str, ResourceStatus]) -> list[ResourceStatus]:
    return [status for status in statuses.values() if status.state not in ("ready", "idle")]


def _failed(message: str, statuses: list[ResourceStatus]) -> Diagnostic:
    notes = tuple(f"{status.name}: {status.detail or status.state}" for status in statuses)
    fix = "see the diagnostics above; ci_settings() changes how long devloop waits"
    return Diagnostic("ci-failed", message, notes=notes, help=fix)
