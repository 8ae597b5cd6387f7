"""Where objects of other kinds keep their images."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.model.image_places import Locator, Selector
from devloop.model.images import WorkloadKind
from devloop.model.json_path import steps_of

_OBJECT_KEYS = ("json_path", "repo_field", "tag_field")


@dataclass
class Located:
    locators: list[Locator] = field(default_factory=list)
    kinds: list[WorkloadKind] = field(default_factory=list)


@builtin
def k8s_kind(
    kind: str,
    *,
    image_json_path: str | Sequence[str] = (),
    api_version: str = "",
    image_object: Mapping[str, str] | None = None,
    pod_readiness: Literal["", "wait", "ignore"] = "",
) -> None:
    """Treat objects of this kind as workloads, and say where they name their images."""
    selector = _selector(kind=kind, api_version=api_version)
    if image_object is not None:
        if image_json_path:
            message = "`image_json_path` and `image_object` exclude each other"
            refuse("image_object", message, "give one of them")
        if set(image_object) != set(_OBJECT_KEYS) or not all(image_object.values()):
            fix = "give exactly json_path, repo_field and tag_field"
            refuse("image_object", "`image_object` has the wrong keys", fix)
        _locate("image_object", selector, *(image_object[key] for key in _OBJECT_KEYS))
    for path in as_list(image_json_path):
        _locate("image_json_path", selector, path)
    context().state(Located).kinds.append(WorkloadKind(selector, pod_readiness))


@builtin
def k8s_image_json_path(
    paths: str | Sequence[str],
    api_version: str = "",
    kind: str = "",
    name: str = "",
    namespace: str = "",
) -> None:
    """Say where the matching objects name their images."""
    if not (kind or name or namespace):
        refuse("", "this would apply to every object", "give `kind`, `name` or `namespace`")
    selector = _selector(kind=kind, api_version=api_version, name=name, namespace=namespace)
    for path in as_list(paths):
        _locate("paths", selector, path)


def _selector(**patterns: str) -> Selector:
    for argument, pattern in patterns.items():
        try:
            re.compile(pattern)
        except re.error as error:
            message = f"`{argument}` is not a regular expression: {error}"
            refuse(argument, message, "put a backslash before each special character")
    return Selector(**patterns)


def _locate(argument: str, selector: Selector, path: str, *fields: str) -> None:
    try:
        steps_of(path)
    except ValueError:
        fix = "write it like {.spec.image} or {.spec.steps[*].image}"
        refuse(argument, f"`{path}` is not a JSONPath to a field", fix)
    context().state(Located).locators.append(Locator(selector, path, *fields))
