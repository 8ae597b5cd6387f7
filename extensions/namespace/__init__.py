"""Namespaces: create one, or move objects into one."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from devloop import (
    Blob,
    decode_yaml,
    decode_yaml_stream,
    encode_yaml,
    encode_yaml_stream,
    k8s_yaml,
    read_yaml_stream,
)
from devloop.sdk import builtin, refuse

__all__ = ["namespace_create", "namespace_inject", "namespace_yaml"]

Pairs = Sequence[str] | Mapping[str, str]


@builtin
def namespace_yaml(name: str, annotations: Pairs = (), labels: Pairs = ()) -> Blob:
    """A Namespace. Annotations and labels are lists of "key: value", or dicts."""
    metadata: dict[str, Any] = {"name": name}
    for field, pairs in (("annotations", annotations), ("labels", labels)):
        if pairs:
            found = dict(pairs) if isinstance(pairs, Mapping) else decode_yaml("\n".join(pairs))
            if not isinstance(found, dict):
                refuse(field, f"`{field}` is not a list of pairs", 'write each as "key: value"')
            metadata[field] = found
    return encode_yaml({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


@builtin
def namespace_create(
    name: str, allow_duplicates: bool = False, annotations: Pairs = (), labels: Pairs = ()
) -> None:
    """Add a Namespace to the project."""
    k8s_yaml(namespace_yaml(name, annotations, labels), allow_duplicates)


@builtin
def namespace_inject(x: str | PathLike[str] | Blob, ns: str) -> Blob:
    """Set the namespace of each object, of its templates and of its ServiceAccount subjects."""
    objects = decode_yaml_stream(x) if isinstance(x, Blob) else read_yaml_stream(x)
    for number, body in enumerate(objects, 1):
        if not _has_metadata(body):
            refuse("x", f"document {number} has no `metadata`", "give Kubernetes objects only", 0)
        body["metadata"]["namespace"] = ns
        _move_templates(body, ns)
        for subject in body["subjects"] if isinstance(body.get("subjects"), list) else []:
            if isinstance(subject, dict) and subject.get("kind") == "ServiceAccount":
                subject["namespace"] = ns
    return encode_yaml_stream(objects)


def _has_metadata(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("metadata"), dict)


def _move_templates(value: dict[str, Any] | list[Any], namespace: str) -> None:
    if isinstance(value, dict) and _has_metadata(value.get("template")):
        value["template"]["metadata"]["namespace"] = namespace
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict | list):
            _move_templates(child, namespace)
