"""Reading `metadata.managedFields`: which manager wrote which field."""

import json
import re
from collections.abc import Iterable
from typing import Any

from devloop.cluster.marks import PROJECT_PREFIX
from devloop.manifests.objects import FieldPath, Object, dig

MANAGER = "devloop"
OF_A_PROJECT = re.compile(rf"\b{MANAGER}(-[0-9a-f]{{12}})?(?![\w-])")
_IDENTITY = {"apiVersion", "kind", "status", "name", "namespace", "creationTimestamp"}
_LAST_APPLIED = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
_KEY_FIELDS = ("data", "binaryData")


def entries_of(live: Object | None) -> list[Object]:
    """Without those for the status and other subresources."""
    entries = dig(live, "metadata", "managedFields") or []
    return [entry for entry in entries if not entry.get("subresource")]


def is_devloops(manager: str) -> bool:
    return bool(OF_A_PROJECT.fullmatch(manager))


def is_kubectl_apply(entry: Object) -> bool:
    """Client-side apply goes by several names, and is known by the annotation that it writes."""
    if entry.get("operation") == "Apply":
        return bool(entry["manager"] == "kubectl")
    has_annotation = overlaps(entry.get("fieldsV1", {}), fields_at(_LAST_APPLIED))
    return has_annotation or entry["manager"] == "kubectl-client-side-apply"


def set_by_kubectl_apply(entry: Object) -> Object:
    """Without kubectl's annotation, which it needs if it is used on the object again."""
    if not is_kubectl_apply(entry):
        return {}
    return without(entry.get("fieldsV1", {}), fields_at(_LAST_APPLIED))


def project_labels(entry: Object) -> set[str]:
    """The projects that a manager applies for. Empty once they have let the object go."""
    labels = (name[2:] for name in dig(entry, "fieldsV1", "f:metadata", "f:labels") or {})
    return {label for label in labels if label.startswith(PROJECT_PREFIX)}


def writers_of_keys(live: Object) -> dict[str, list[Object]]:
    """For each key of a whole Secret or ConfigMap, the entries of those who set its value."""
    return {
        key: [
            entry
            for entry in entries_of(live)
            if dig(entry, "fieldsV1", f"f:{field}", f"f:{key}") is not None
        ]
        for field in _KEY_FIELDS
        for key in live.get(field) or {}
    }


def fields_at(path: FieldPath) -> Object:
    """The field set of one field, outside any list."""
    return {f"f:{path[0]}": fields_at(path[1:])} if path else {}


def united(field_sets: Iterable[Object]) -> Object:
    fields: Object = {}
    for each in field_sets:
        _add(fields, each)
    return fields


def without(fields: Object, removed: Object) -> Object:
    """A leaf of `removed` takes all that is below it, and a parent goes with its last child."""
    left = {}
    for key, children in fields.items():
        if key not in removed or (removed[key] and not children):
            left[key] = children
        elif removed[key] and (rest := without(children, removed[key])).keys() - {"."}:
            left[key] = rest
    return left


def overlaps(fields: Object, other: Object) -> bool:
    """Whether `fields` has a leaf of `other`, or anything below one."""
    return any(
        key in fields and (not below or overlaps(fields[key], below))
        for key, below in other.items()
    )


def _add(target: Object, fields: Object) -> None:
    for key, children in fields.items():
        _add(target.setdefault(key, {}), children)


def owns(fields: Object, value: Any) -> bool:
    """Whoever changes or removes a field takes it out of its last manager's set."""
    if not fields:
        return True  # a scalar, or a value that is owned as a whole
    if isinstance(value, dict):
        return all(
            owns(fields[f"f:{key}"], child)
            if f"f:{key}" in fields
            else key in _IDENTITY or not child
            for key, child in value.items()
        )
    if not isinstance(value, list):
        return True
    keyed = [(json.loads(key[2:]), child) for key, child in fields.items() if key.startswith("k:")]
    return all(
        any(all(item.get(k, v) == v for k, v in key.items()) and owns(f, item) for key, f in keyed)
        for item in value
        if isinstance(item, dict)
    )
