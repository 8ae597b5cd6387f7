"""The fields of an object that may name an image."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from devloop.manifests.objects import FieldPath, Manifest, Object, dig
from devloop.manifests.workloads import is_workload, template_path
from devloop.model.json_path import select


@dataclass(frozen=True)
class Selector:
    """Unanchored regular expressions that ignore case, as in Tilt."""

    kind: str = ""
    api_version: str = ""
    name: str = ""
    namespace: str = ""

    def matches(self, manifest: Manifest) -> bool:
        found = manifest.id
        pairs = (
            (self.kind, found.kind),
            (self.api_version, manifest.api_version),
            (self.name, found.name),
            (self.namespace, found.namespace or "default"),
        )
        is_definition = found.kind == "CustomResourceDefinition"
        return not is_definition and all(re.search(p, text, re.IGNORECASE) for p, text in pairs)


@dataclass(frozen=True)
class Locator:
    selector: Selector
    json_path: str
    # Set when the path leads to a mapping that holds the reference in two parts.
    repo_field: str = ""
    tag_field: str = ""


@dataclass(frozen=True)
class ImageField:
    kind: Literal["container", "env", "located"]
    path: FieldPath
    written: str
    # The field beside `path` that holds the tag, if the reference is in two parts.
    tag_field: str = ""


def containers_in(manifest: Manifest) -> Iterator[tuple[FieldPath, Object]]:
    if is_workload(manifest.id):
        spec = (*template_path(manifest.id.kind), "spec")
        for group in ("initContainers", "containers"):
            yield from _mappings(manifest.body, (*spec, group))


def places_in(manifest: Manifest, locators: Iterable[Locator]) -> Iterator[ImageField]:
    for path, container in containers_in(manifest):
        yield ImageField("container", (*path, "image"), str(container.get("image", "")))
        for at, variable in _mappings(manifest.body, (*path, "env")):
            yield ImageField("env", (*at, "value"), str(variable.get("value", "")))
    for locator in (each for each in locators if each.selector.matches(manifest)):
        for path, value in select(locator.json_path, manifest.body):
            if not locator.repo_field:
                if isinstance(value, str):
                    yield ImageField("located", path, value)
            elif repository := dig(value, locator.repo_field):
                tag = dig(value, locator.tag_field)
                written = f"{repository}:{tag}" if tag else str(repository)
                yield ImageField("located", (*path, locator.repo_field), written, locator.tag_field)


def _mappings(body: Object, path: FieldPath) -> Iterator[tuple[FieldPath, Object]]:
    items = dig(body, *path)
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, dict):
            yield (*path, index), item
