"""How a resource's objects and their pods are doing, whoever applied them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from devloop.cluster.marks import uid
from devloop.cluster.pods.revisions import newest_revision, pods_are_ready
from devloop.cluster.pods.warnings import latest_warning
from devloop.cluster.readiness import Readiness, has_readiness, is_observed, readiness
from devloop.diagnostics import Diagnostic, Span
from devloop.drivers.base import Progress, Runtime
from devloop.drivers.cluster_session import Connection
from devloop.drivers.pod_access import PodAccess
from devloop.drivers.pod_diagnosis import PodDiagnosis, Suspect
from devloop.manifests.objects import FieldPath, Object, ObjectId
from devloop.manifests.workloads import is_workload, rolls_out, template_path
from devloop.model.resources import PodOptions, Resource


@dataclass(frozen=True)
class TrackedObject:
    """One object of a resource."""

    key: ObjectId
    # None if the cluster does not have it.
    live: Object | None
    has_pods: bool
    locate: Callable[[FieldPath], Span | None]
    # What k8s_kind() says of its kind.
    pod_readiness: str = ""
    is_applying: bool = False
    # Whether its absence is for someone else to judge, as that of a finished Job is.
    may_be_gone: bool = False

    @property
    def readiness(self) -> Readiness:
        if self.live is None:
            return (
                Readiness("ready")
                if self.may_be_gone
                else Readiness("starting", f"{self.key} is not in the cluster")
            )
        return (
            Readiness("ready") if self.pod_readiness == "ignore" else readiness(self.key, self.live)
        )

    @property
    def is_in_flux(self) -> bool:
        """Its pods may still be those of an older version."""
        return self.is_applying or bool(
            self.live and rolls_out(self.key) and not is_observed(self.live)
        )

    def locate_in_pod(self, field: FieldPath) -> Span | None:
        return self.locate((*template_path(self.key.kind), "spec", *field))


class Rollout:
    """Owns a resource's logs, port-forwards and diagnostics from the cluster, and its `progress`."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._name, self._runtime = name, runtime
        self._report = runtime.report_of(name)
        self._access = PodAccess(runtime, self._report)
        self._diagnosis = PodDiagnosis(name, runtime, self._report)
        self.progress = Progress("ready")

    def observe(
        self,
        connection: Connection,
        resource: Resource,
        options: PodOptions,
        objects: Sequence[TrackedObject],
    ) -> None:
        asks_for_pods = options.readiness == "wait" or any(
            o.pod_readiness == "wait" for o in objects
        )
        has_workload = any(is_workload(each.key) for each in objects)
        waits_for_pods = not has_workload and (asks_for_pods or bool(options.selectors))
        owners = [o for o in objects if o.has_pods or waits_for_pods or options.selectors]
        pods, current = self._pods_of(connection, options, owners)
        self._access.follow(connection, resource, options.port_forwards, pods)
        self._runtime.images.set_pods(self._name, pods)
        if not any(each.is_in_flux for each in owners):
            self._diagnosis.look_at(connection, current)

        judged = [(each, each.readiness) for each in objects if has_readiness(each.key)]
        unready = [
            pair for state in ("failed", "starting") for pair in judged if pair[1].state == state
        ]
        warning = self._warning(connection, unready, [each.pod for each in current])
        if options.readiness == "ignore":
            self.progress = Progress("ready", "applied")
        elif trouble := self._diagnosis.progress:
            self.progress = trouble
        elif unready:
            self.progress = Progress(unready[0][1].state, warning or unready[0][1].detail)
        elif waits_for_pods and not pods_are_ready([each.pod for each in current]):
            self.progress = Progress("starting", "waiting for its pods")
        else:
            self.progress = Progress("ready", next((r.detail for _, r in judged if r.detail), ""))

    def close(self) -> None:
        self._access.close()
        self._diagnosis.close()
        self._report(self, [])
        self._runtime.images.set_pods(self._name, [])

    def _pods_of(
        self, connection: Connection, options: PodOptions, owners: Sequence[TrackedObject]
    ) -> tuple[list[Object], list[Suspect]]:
        """All of them, and those of each object's newest revision."""
        watch = connection.pods
        for namespace in {each.key.namespace for each in owners} or (
            [""] if options.selectors else []
        ):
            watch.watch(namespace or connection.client.namespace)
        current: list[Suspect] = []
        owned = [
            (o, watch.of([uid(o.live)])) for o in owners if o.live and not options.selectors_only
        ]
        for owner, pods in owned:
            outcome = owner.readiness
            # A Job's earlier attempts no longer matter once one has succeeded.
            if outcome.detail != "completed":
                retries = owner.key[:2] == ("batch", "Job") and outcome.state != "failed"
                current += [
                    Suspect(pod, owner.locate_in_pod, retries) for pod in newest_revision(pods)
                ]
        for pod in newest_revision(watch.of([], options.selectors)):
            current.append(Suspect(pod, owners[0].locate_in_pod if owners else lambda _: None))
        uids = (uid(owner.live) for owner, _ in owned if owner.live)
        return watch.of(uids, options.selectors), current

    def _warning(
        self,
        connection: Connection,
        unready: list[tuple[TrackedObject, Readiness]],
        pods: list[Object],
    ) -> str:
        """What the cluster says of an object that is not ready, as when a quota refuses its pods."""
        found = []
        for each, _ in unready if not self._diagnosis.progress else []:
            if each.live and not each.is_applying:
                connection.pods.watch(each.key.namespace or "default")
                if text := latest_warning(connection.pods, each.live, pods):
                    message = f"{each.key} is not ready, and the cluster warns about it"
                    fix = "change the object, or what the cluster objects to"
                    found.append(
                        Diagnostic(
                            "cluster-warning", message, each.locate(()), notes=(text,), help=fix
                        )
                    )
        self._report(self, found)
        return found[0].notes[0] if found else ""
