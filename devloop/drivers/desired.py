"""The objects that the cluster should have, as each resource has last released them."""

from collections.abc import Callable, Iterable, Mapping

from devloop.cluster.apply.reconciler import Wanted
from devloop.devfile.grouping import config_of
from devloop.manifests.objects import Manifest, ObjectId
from devloop.manifests.workloads import rolls_out, with_config_digest
from devloop.model.config import Config


class DesiredObjects:
    """They lag behind the render while a resource is manual or has to wait."""

    def __init__(self) -> None:
        self._released: dict[str, Mapping[ObjectId, Wanted]] = {}
        self._of_manual: dict[str, Mapping[ObjectId, Wanted]] = {}
        self._to_run_again: list[ObjectId] = []
        self.has_news = False
        # Counts the releases of manual resources, whose configuration others may use.
        self.manual_releases = 0

    def release(self, resource: str, objects: Mapping[ObjectId, Wanted], *, manual: bool) -> None:
        self._released[resource], self.has_news = objects, True
        before = _manifests(self._of_manual.pop(resource, {}))
        if manual:
            self._of_manual[resource] = objects
        self.manual_releases += before != _manifests(self._of_manual.get(resource, {}))

    def withdraw(self, resource: str) -> None:
        self.release(resource, {}, manual=False)
        del self._released[resource]

    def run_again(self, objects: Iterable[ObjectId]) -> None:
        self._to_run_again += objects

    def held_back(self, key: ObjectId) -> Manifest | None:
        """What a manual resource last released of this object."""
        found = (objects[key] for objects in self._of_manual.values() if key in objects)
        return next((wanted.manifest for wanted in found), None)

    def take(self) -> tuple[dict[ObjectId, Wanted], list[ObjectId]]:
        """All of them, and those that a trigger has asked for since the last call."""
        again, self._to_run_again, self.has_news = self._to_run_again, [], False
        return {k: wanted for each in self._released.values() for k, wanted in each.items()}, again


def _manifests(objects: Mapping[ObjectId, Wanted]) -> list[str]:
    return [wanted.manifest.digest for wanted in objects.values()]


class ConfigDigests:
    """Marks each workload with its unhashed configuration, so that a change restarts it."""

    def __init__(self) -> None:
        self._last: dict[ObjectId, tuple[list[Manifest], Manifest]] = {}

    def marked(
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
