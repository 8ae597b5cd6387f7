"""Saying why one of a resource's pods is not running."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from devloop.cluster.marks import uid
from devloop.cluster.pods.logs import last_lines
from devloop.cluster.pods.trouble import PodTrouble, pod_trouble
from devloop.diagnostics import Diagnostic, Report, Span
from devloop.drivers.base import Progress, Runtime
from devloop.drivers.cluster_session import Connection
from devloop.manifests.objects import FieldPath, Object

# A crashing container runs for a moment each time, and that is not yet a recovery.
_PROVE_RECOVERY = 4.0


@dataclass(frozen=True)
class Suspect:
    pod: Object
    # Finds a field of the pod's spec in the user's files.
    locate: Callable[[FieldPath], Span | None]
    # It belongs to a Job that has attempts left.
    will_be_retried: bool = False


@dataclass
class _Finding:
    suspect: Suspect
    trouble: PodTrouble
    # Since when the pod has looked fine again.
    fine_since: float | None = None


class PodDiagnosis:
    """Owns the one trouble that is shown. It stays with a pod for as long as that has any."""

    def __init__(self, name: str, runtime: Runtime, report: Report) -> None:
        self._name, self._runtime, self._report = name, runtime, report
        self._finding: _Finding | None = None
        self._explaining: asyncio.Task[None] | None = None

    @property
    def progress(self) -> Progress | None:
        if self._finding is None:
            return None
        suspect, trouble = self._finding.suspect, self._finding.trouble
        if suspect.will_be_retried and trouble.code == "pod-crashed":
            return Progress("starting", f"{trouble.message}, and the Job tries again")
        return Progress("failed" if trouble.is_fatal else "starting", trouble.message)

    def look_at(self, connection: Connection, suspects: Sequence[Suspect]) -> None:
        last = self._finding
        shown = uid(last.suspect.pod) if last else ""
        for suspect in sorted(suspects, key=lambda each: uid(each.pod) != shown):
            if trouble := pod_trouble(suspect.pod, connection.pods.warnings(suspect.pod)):
                self._finding = _Finding(suspect, trouble)
                if not last or (trouble.code, trouble.message) != (
                    last.trouble.code,
                    last.trouble.message,
                ):
                    self._cancel_explaining()
                    explaining = self._explain(connection, suspect, trouble)
                    self._explaining = self._runtime.tasks.create_task(explaining)
                return
        is_same_pod = any(uid(suspect.pod) == shown for suspect in suspects)
        if last and not (is_same_pod and self._may_crash_again(last)):
            self.close()

    def close(self) -> None:
        self._cancel_explaining()
        self._finding = None
        self._report(self, [])

    def _may_crash_again(self, finding: _Finding) -> bool:
        if not finding.trouble.container:
            return False
        if finding.fine_since is None:
            finding.fine_since = time.monotonic()
            asyncio.get_running_loop().call_later(_PROVE_RECOVERY + 0.05, self._runtime.on_change)
        return time.monotonic() - finding.fine_since < _PROVE_RECOVERY

    def _cancel_explaining(self) -> None:
        if self._explaining:
            self._explaining.cancel()

    async def _explain(self, connection: Connection, suspect: Suspect, trouble: PodTrouble) -> None:
        container = trouble.container
        lines = await last_lines(connection.client, suspect.pod, container) if container else []
        notes = (*trouble.notes, *(f"log: {line}" for line in lines))
        message, where = f"{self._name}: {trouble.message}", suspect.locate(trouble.field)
        self._report(
            self, [Diagnostic(trouble.code, message, where, notes=notes, help=trouble.help)]
        )
