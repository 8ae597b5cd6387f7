"""The driver of a resource made of rendered objects."""

from devloop.cluster.apply.reconciler import ObjectReconciler, Wanted
from devloop.diagnostics import Span, count
from devloop.drivers.base import Driver, Pending, Progress, Runtime
from devloop.drivers.departed import CustomDeploys
from devloop.drivers.desired import ConfigDigests
from devloop.drivers.rollout import Rollout, TrackedObject
from devloop.manifests.objects import FieldPath, Manifest, ObjectId
from devloop.manifests.workloads import is_workload
from devloop.model.config import Config
from devloop.model.images import Images
from devloop.model.resources import KubernetesSpec, Resource
from devloop.process.children import OnLine


class KubernetesDriver(Driver):
    """Owns which version of its objects is released to the cluster."""

    def __init__(self, resource: Resource, runtime: Runtime) -> None:
        super().__init__(resource, runtime)
        self._rollout = Rollout(resource.name, runtime)
        self._digests = ConfigDigests()
        # The objects as an update would release them, and what that was worked out from.
        self._rendered: list[Manifest] = []
        self._config: Config | None = None
        self._manual_releases = 0
        # What a change is measured against: the last release, or else the first render.
        self._baseline: list[Manifest] | None = None
        self._has_changes = False
        # The definitions and references of the images of the last release. None before the first.
        self._released_images: tuple[Images, list[str]] | None = None
        self._released: dict[ObjectId, Wanted] = {}
        self._progress = Progress("updating")

    @property
    def _spec(self) -> KubernetesSpec:
        assert isinstance(self.resource.spec, KubernetesSpec)
        return self.resource.spec

    @property
    def pending(self) -> Pending:
        if self._has_changes:
            return Pending.CHANGES
        is_same = self._released_images in (None, self._images)
        return Pending.NOTHING if is_same else Pending.NEW_IMAGE

    @property
    def obstacle(self) -> str:
        cluster = self._runtime.cluster
        return cluster.obstacle or ("" if cluster.config else "reading generated values")

    @property
    def progress(self) -> Progress:
        return self._progress

    def configure(self, resource: Resource) -> None:
        self.resource = resource
        self._follow_render()

    def update(self, *, again: bool) -> None:
        self._follow_render()
        self._release()
        if again:
            self._runtime.cluster.desired.run_again(self._released)

    def supersede(self) -> None:
        """A new release always replaces the last."""

    def observe(self) -> None:
        self._follow_render()
        if self._released_images is None:
            return
        if (connection := self._runtime.cluster.connection) is None:
            self._rollout.close()
            self._progress = Progress("waiting", self.obstacle)
            return
        found = map(connection.applier.reconcilers.get, self._released)
        reconcilers = [reconciler for reconciler in found if reconciler]
        objects = [self._deployed(reconciler) for reconciler in reconcilers]
        self._rollout.observe(connection, self.resource, self._spec.pods, objects)
        self._progress = _of_applying(reconcilers) or self._rollout.progress
        if self._progress == Progress("ready"):
            self._progress = Progress("ready", count(len(reconcilers), "object"))

    def close(self) -> None:
        self._rollout.close()
        self._runtime.cluster.desired.withdraw(self.resource.name)

    @classmethod
    async def take_down(cls, resource: Resource, deploys: CustomDeploys, show: OnLine) -> None:
        """All its objects are in the record."""

    @property
    def _images(self) -> tuple[Images, list[str]]:
        if not (self._config and self.resource.images):
            return Images(), []
        return self._config.images, self._runtime.references(self.resource)

    def _follow_render(self) -> None:
        cluster = self._runtime.cluster
        config, releases = cluster.config, cluster.desired.manual_releases
        if config is None or (config is self._config and releases == self._manual_releases):
            return
        self._config, self._manual_releases = config, releases
        own = set(self._spec.objects)

        def current(key: ObjectId) -> Manifest:
            return (key not in own and cluster.desired.held_back(key)) or config.objects[key]

        rendered = (config.objects[key] for key in self._spec.objects)
        self._rendered = [self._digests.marked(manifest, config, current) for manifest in rendered]
        if self._baseline is None:
            self._baseline = self._rendered
        is_same = self._rendered == self._baseline
        self._has_changes = not is_same and _digests(self._rendered) != _digests(self._baseline)
        if self._released_images and self.pending is Pending.NOTHING:
            self._release()  # the same objects, whose lines may have moved

    def _release(self) -> None:
        config, resource = self._config, self.resource
        assert config
        inject = self._runtime.images.inject if resource.images else lambda manifest: manifest
        self._released = {
            each.id: Wanted(
                inject(each), resource.name, config.origins[each.id], config.call_of[each.id]
            )
            for each in self._rendered
        }
        self._baseline, self._has_changes, self._released_images = (
            self._rendered,
            False,
            self._images,
        )
        self._runtime.cluster.desired.release(resource.name, self._released, manual=resource.manual)

    def _deployed(self, reconciler: ObjectReconciler) -> TrackedObject:
        assert self._config
        wanted, kinds = reconciler.wanted, self._config.images
        manifest = wanted.manifest

        def locate(field: FieldPath) -> Span | None:
            return wanted.origin.locate(manifest, field)

        return TrackedObject(
            reconciler.key or manifest.id,
            reconciler.live,
            is_workload(manifest.id) or kinds.is_workload_kind(manifest),
            locate,
            pod_readiness="" if is_workload(manifest.id) else kinds.pod_readiness(manifest),
            is_applying=reconciler.phase == "applying",
            may_be_gone=True,
        )


def _of_applying(reconcilers: list[ObjectReconciler]) -> Progress | None:
    for phase in ("failed", "applying"):
        if unapplied := [each for each in reconcilers if each.phase == phase]:
            detail = next((each.detail for each in unapplied if each.detail), "")
            return Progress("failed" if phase == "failed" else "updating", detail)
    return None


def _digests(manifests: list[Manifest]) -> set[str]:
    return {manifest.digest for manifest in manifests}
