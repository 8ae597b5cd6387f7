"""A resource made of rendered objects."""

from collections.abc import Callable

from devloop.cluster.apply.reconciler import ObjectReconciler, Wanted
from devloop.cluster.marks import uid
from devloop.cluster.readiness import is_observed, readiness
from devloop.devfile.grouping import config_of
from devloop.diagnostics import Span, count
from devloop.loop.resource_pods import newest_revision, pods_are_ready
from devloop.loop.unit import Cluster, Shared, Unit
from devloop.manifests.objects import FieldPath, Manifest, ObjectId
from devloop.manifests.workloads import is_workload, rolls_out, template_path, with_config_digest
from devloop.model.config import Config
from devloop.model.events import ResourceState
from devloop.model.resources import Resource


class Restarts:
    """Ties each workload to the unhashed configuration that it uses."""

    def __init__(self) -> None:
        self._last: dict[ObjectId, tuple[list[Manifest], Manifest]] = {}

    def tied(
        self, manifest: Manifest, config: Config, current: Callable[[ObjectId], Manifest]
    ) -> Manifest:
        key = manifest.id
        used = config_of(config.objects, key, config.namespace) if rolls_out(key) else []
        parts = [manifest, *(current(other) for other in used if other == other.unhashed)]
        if len(parts) == 1:
            return manifest
        if key not in self._last or self._last[key][0] != parts:
            self._last[key] = (parts, with_config_digest(manifest, parts[1:]))
        return self._last[key][1]


class ObjectUnit(Unit):
    def __init__(self, resource: Resource, shared: Shared) -> None:
        super().__init__(resource, shared)
        # What the applier is to keep in the cluster. It lags behind while the unit is held.
        self.released: dict[ObjectId, Wanted] = {}
        self._restarts = Restarts()
        self._baseline: list[Manifest] | None = None
        self._waits_for_pods = False
        self._workloads: list[ObjectId] = []

    def advance(self, config: Config, current: Callable[[ObjectId], Manifest]) -> list[ObjectId]:
        """Release the objects if that is due. Returns those that a trigger asks to run again."""
        resource = self.resource
        rendered = [config.objects[key] for key in resource.objects]

        def own_or(key: ObjectId) -> Manifest:
            return config.objects[key] if key in resource.objects else current(key)

        tied = [self._restarts.tied(manifest, config, own_or) for manifest in rendered]
        if self._baseline is None:
            self._baseline = tied
        self.changed = tied != self._baseline and _digests(tied) != _digests(self._baseline)
        follows = self.started and not self.changed  # a new image, or only new places
        if not (self.is_due or follows) or self.held or not self.images_are_built():
            return []
        is_repeat = self.requested and follows
        self.started, self.requested, self.changed, self._baseline = True, False, False, tied
        inject = self.shared.images.inject if resource.images else lambda manifest: manifest
        self.released = {
            m.id: Wanted(inject(m), resource.name, config.origins[m.id], config.call_of[m.id])
            for m in tied
        }
        custom = [
            m for m in rendered if config.images.is_workload_kind(m) and not is_workload(m.id)
        ]
        self._workloads = [m.id for m in rendered if is_workload(m.id) or m in custom]
        has_own_pods = any(map(is_workload, self._workloads))
        modes = {config.images.pod_readiness(manifest) for manifest in custom}
        self._waits_for_pods = not has_own_pods and (
            resource.pod_readiness == "wait" or "wait" in modes or bool(resource.pod_selectors)
        )
        return list(self.released) if is_repeat else []

    def progress(self) -> tuple[ResourceState, str]:
        cluster = self.shared.cluster
        if cluster is None:
            return "waiting", self.held
        reconcilers = [
            reconciler
            for key in self.released
            if (reconciler := cluster.applier.reconcilers.get(key))
        ]
        workloads = [
            reconciler
            for reconciler in reconcilers
            if reconciler.wanted.manifest.id in self._workloads
        ]
        pods_ready = self._attend(cluster, workloads, reconcilers)
        for phase in ("failed", "applying"):
            if unapplied := [reconciler for reconciler in reconcilers if reconciler.phase == phase]:
                detail = next(
                    (reconciler.detail for reconciler in unapplied if reconciler.detail), ""
                )
                return "failed" if phase == "failed" else "updating", detail
        if self.resource.pod_readiness == "ignore":
            return "ready", "applied"
        if trouble := self.pods.trouble:
            return "failed" if trouble.is_fatal else "starting", trouble.message
        found = [
            readiness(reconciler.key, reconciler.live)
            for reconciler in workloads
            if reconciler.key and reconciler.live
        ]
        for state in ("failed", "starting"):
            for each in (each for each in found if each.state == state):
                return each.state, each.detail
        if self._waits_for_pods and not pods_ready:
            return "starting", "waiting for its pods"
        return "ready", next(
            (each.detail for each in found if each.detail), count(len(reconcilers), "object")
        )

    def _attend(
        self,
        cluster: Cluster,
        workloads: list[ObjectReconciler],
        reconcilers: list[ObjectReconciler],
    ) -> bool:
        resource, wants_pods = self.resource, self._waits_for_pods or self.resource.pod_selectors
        owners = reconcilers if wants_pods else workloads
        if not owners:
            self.pods.close()
            return False
        for reconciler in owners:
            cluster.pods.watch(
                (reconciler.key and reconciler.key.namespace) or cluster.client.namespace
            )
        lives = (
            []
            if resource.selectors_only
            else [reconciler.live for reconciler in owners if reconciler.live]
        )
        pods = cluster.pods.of(map(uid, lives), resource.pod_selectors)
        self.pods.follow(resource, cluster.client, cluster.pods, pods)
        self.shared.images.set_pods(resource.name, pods)

        def is_unsettled(reconciler: ObjectReconciler) -> bool:
            rolling = (
                reconciler.key
                and reconciler.live
                and rolls_out(reconciler.key)
                and not is_observed(reconciler.live)
            )
            return bool(reconciler.phase == "applying" or rolling)

        def has_completed(reconciler: ObjectReconciler) -> bool:
            return bool(
                reconciler.key
                and reconciler.live
                and readiness(reconciler.key, reconciler.live).detail == "completed"
            )

        def locate(field: FieldPath) -> Span | None:
            wanted = owners[0].wanted
            path = (*template_path(wanted.manifest.id.kind), "spec", *field)
            return wanted.origin.locate(wanted.manifest, path)

        current = newest_revision(pods)
        if not any(map(is_unsettled, owners)):
            suspects = [] if any(map(has_completed, owners)) else current
            client, on_change = cluster.client, self.shared.on_change
            self.pods.diagnose(client, cluster.pods, suspects, resource.name, locate, on_change)
        return pods_are_ready(current)


def _digests(manifests: list[Manifest]) -> set[str]:
    return {manifest.digest for manifest in manifests}
