"""Objects with the references of the built images in place."""

import weakref
from collections.abc import Mapping

from devloop.manifests.objects import Manifest, Object, copy, dig
from devloop.model.image_places import ImageField, containers_in
from devloop.model.images import Image, Images

_Use = tuple[ImageField, Image, str]


class Injector:
    def __init__(self) -> None:
        self._last: weakref.WeakKeyDictionary[Manifest, tuple[list[_Use], Manifest]]
        self._last = weakref.WeakKeyDictionary()

    def inject(self, manifest: Manifest, images: Images, references: Mapping[str, str]) -> Manifest:
        uses = [
            (place, image, reference)
            for place, image in images.uses(manifest)
            if (reference := references.get(image.name))
        ]
        if not uses:
            return manifest
        if manifest not in self._last or self._last[manifest][0] != uses:
            self._last[manifest] = (uses, _injected(manifest, uses))
        return self._last[manifest][1]


def _injected(manifest: Manifest, uses: list[_Use]) -> Manifest:
    body = copy(manifest.body)
    for place, image, reference in uses:
        holder = dig(body, *place.path[:-1])
        holder[place.path[-1]] = reference
        if place.tag_field:
            holder[place.path[-1]], holder[place.tag_field] = _split(reference)
        if place.kind == "container":
            _override(holder, image)
        elif isinstance(holder, dict) and "imagePullPolicy" in holder:
            holder["imagePullPolicy"] = "IfNotPresent"
    for path, _ in containers_in(manifest):
        # An image that was loaded into the node cannot be pulled from anywhere.
        dig(body, *path)["imagePullPolicy"] = "IfNotPresent"
    if manifest.id[:2] == ("apps", "StatefulSet"):
        # In order, a pod that crashes would hold back the image that repairs it.
        body["spec"]["podManagementPolicy"] = "Parallel"
    return Manifest(body)


def _override(container: Object, image: Image) -> None:
    if image.entrypoint:
        container["command"] = list(image.entrypoint)
    if image.container_args is not None:
        container["args"] = list(image.container_args)


def _split(reference: str) -> tuple[str, str]:
    name, at, digest = reference.partition("@")
    repository, _, tag = name.rpartition(":")
    if not repository or "/" in tag:
        repository, tag = name, "latest"
    return repository, tag + at + digest
