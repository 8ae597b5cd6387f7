"""Objects that run pods, and the configuration that those pods use."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from devloop.manifests.objects import FieldPath, Manifest, Object, ObjectId, dig, walk

CONFIG_DIGEST = "devloop/config-digest"

_TEMPLATE = ("spec", "template")
_TEMPLATES: dict[str, FieldPath] = {
    **dict.fromkeys(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job"], _TEMPLATE),
    "ReplicationController": _TEMPLATE,
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    "PodTemplate": ("template",),
    "Pod": (),
}
_CONFIG_KINDS = {
    **dict.fromkeys(["configMap", "configMapRef", "configMapKeyRef"], "ConfigMap"),
    **dict.fromkeys(["secret", "secretRef", "secretKeyRef"], "Secret"),
}


def is_workload(key: ObjectId) -> bool:
    return key.kind in _TEMPLATES and key.group in ("", "apps", "batch", "extensions")


def runs_once(key: ObjectId) -> bool:
    return key[:2] in (("batch", "Job"), ("", "Pod"))


def rolls_out(key: ObjectId) -> bool:
    return key.group == "apps" and key.kind in ("Deployment", "StatefulSet", "DaemonSet")


def template_path(kind: str) -> FieldPath:
    return _TEMPLATES.get(kind, _TEMPLATE)


def pod_template(kind: str, body: Object) -> Any:
    return dig(body, *template_path(kind))


def config_used_by(template: Any) -> set[tuple[str, str]]:
    """The kind and name of each ConfigMap and Secret that a pod template refers to."""
    return {
        (_CONFIG_KINDS[str(path[-2])], value)
        for path, value in walk(dig(template, "spec"), ("spec",))
        if path[-1] in ("name", "secretName")
        and path[-2] in _CONFIG_KINDS
        and isinstance(value, str)
    }


def with_template_annotation(manifest: Manifest, name: str, value: str) -> Manifest:
    spec = manifest.body.get("spec")
    template = dig(spec, "template")
    metadata = dig(template, "metadata") or {}
    annotations = dig(metadata, "annotations") or {}
    if not all(isinstance(part, dict) for part in (template, metadata, annotations)):
        return manifest  # the server will say what is wrong with it
    template = template | {"metadata": metadata | {"annotations": annotations | {name: value}}}
    return Manifest(manifest.body | {"spec": {**(spec or {}), "template": template}})


def with_config_digest(workload: Manifest, configs: Iterable[Manifest]) -> Manifest:
    """A change of the configuration then changes the pod template, which restarts the pods."""
    content = [[c.id.name, *map(c.body.get, ("data", "stringData", "binaryData"))] for c in configs]
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
    return with_template_annotation(workload, CONFIG_DIGEST, digest)
