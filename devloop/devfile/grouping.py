"""Sorting objects into resources, and naming those, as Tilt does."""

import collections
import re
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace

from devloop.diagnostics import Diagnostic, Problem, Span, listing, nearest
from devloop.manifests.objects import Manifest, ObjectId, dig
from devloop.manifests.workloads import config_used_by, is_workload, pod_template

Labels = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class _Shape:
    pod_labels: Labels
    config: frozenset[tuple[str, str]]


_shapes: weakref.WeakKeyDictionary[Manifest, _Shape] = weakref.WeakKeyDictionary()


def _shape(workload: Manifest) -> _Shape:
    if (shape := _shapes.get(workload)) is None:
        template = pod_template(workload.id.kind, workload.body)
        # A bare Pod attracts no Service.
        labels = _pairs(dig(template, "metadata", "labels") if workload.id.kind != "Pod" else None)
        shape = _shapes[workload] = _Shape(labels, frozenset(config_used_by(template)))
    return shape


def _pairs(mapping: object) -> Labels:
    return (
        frozenset((k, str(v)) for k, v in mapping.items())
        if isinstance(mapping, dict)
        else frozenset()
    )


def full_name(key: ObjectId) -> tuple[str, ...]:
    parts = (key.name, key.kind, key.namespace or "default", key.group or "core")
    return tuple(part.lower() for part in parts)


def workload_names(workloads: list[ObjectId], namer: Callable[..., object] | None) -> list[str]:
    """The shortest start of `name:kind:namespace:group` that no other workload shares."""
    if namer:
        fields = (key._asdict() | {"namespace": key.namespace or "default"} for key in workloads)
        return [str(namer(SimpleNamespace(**each))) for each in fields]
    names = list(map(full_name, workloads))
    users = collections.Counter(name[:length] for name in names for length in range(1, 5))
    return [
        ":".join(next((name[:n] for n in range(1, 4) if users[name[:n]] == 1), name))
        for name in names
    ]


def config_of(
    objects: Mapping[ObjectId, Manifest], workload: ObjectId, default: str
) -> list[ObjectId]:
    """The rendered ConfigMaps and Secrets that a workload uses."""
    if not is_workload(workload):
        return []
    homes = ("", default) if workload.namespace in ("", default) else (workload.namespace,)
    used = sorted(_shape(objects[workload]).config)
    return [
        key
        for kind, name in used
        for home in homes
        if (key := ObjectId("", kind, home, name)) in objects
    ]


def companions(
    objects: Mapping[ObjectId, Manifest], workloads: list[ObjectId], default: str
) -> dict[ObjectId, ObjectId]:
    """For each Service that selects a workload, and each configuration that only one uses: which."""
    # By namespace and label. The empty namespace lists the workloads of all.
    by_label: dict[tuple[str, tuple[str, str]], list[ObjectId]] = {}
    users: dict[ObjectId, list[ObjectId]] = {}
    for workload in filter(is_workload, workloads):
        for label in _shape(objects[workload]).pod_labels:
            for home in {"", workload.namespace}:
                by_label.setdefault((home, label), []).append(workload)
        for config in config_of(objects, workload, default):
            users.setdefault(config, []).append(workload)
    found = {config: workloads[0] for config, workloads in users.items() if len(workloads) == 1}
    for key in (key for key in objects if key.kind == "Service" and not key.group):
        selector = _pairs(dig(objects[key].body, "spec", "selector"))
        home = "" if key.namespace == "default" else key.namespace
        candidates = (by_label.get((home, label), []) for label in selector)
        for workload in min(candidates, key=len, default=[]):
            if selector <= _shape(objects[workload]).pod_labels:
                found[key] = workload
                break
    return found


def pick(fragment: str, free: list[ObjectId], where: Callable[[], Span]) -> ObjectId:
    """The one object that `name[:kind[:namespace]]` names. A generated one needs no hash."""
    wanted = tuple(part.replace("\\:", ":") for part in re.split(r"(?<!\\):", fragment.lower()))
    named = [key for key in free if key.name.lower().startswith(wanted[0])]
    matches = [
        key
        for key in named
        if wanted in (full_name(key)[: len(wanted)], full_name(key.unhashed)[: len(wanted)])
    ]
    if len(matches) == 1:
        return matches[0]
    spelt = [":".join(full_name(key.unhashed)[:3]) for key in matches or free]
    if matches:
        message, fix = f"`{fragment}` names several objects", f"write one of {listing(spelt, 6)}"
    else:
        guess = nearest(fragment, (":".join(name.split(":")[: len(wanted)]) for name in spelt))
        message = f"`{fragment}` names no object that is still without a resource"
        fix = (
            f"did you mean `{guess}`?" if guess else "write name, name:kind or name:kind:namespace"
        )
    raise Problem(Diagnostic("bad-resource", message, where(), help=fix))
