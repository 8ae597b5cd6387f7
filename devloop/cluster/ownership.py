"""Whose an object is. The marks are on the object itself, written in the same request as it."""

import base64
import hashlib
import json
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devloop.manifests.masking import is_secret
from devloop.manifests.objects import Manifest, Object, dig
from devloop.model.settings import Settings

MANAGER = "devloop"
DIGEST = "devloop/digest"
# On an object that was there before any project applied it. Such an object is never deleted.
PREEXISTING = "devloop/preexisting"
# Each project that renders an object has a label of its own on it, so the last one out deletes.
_LABEL_PREFIX = "devloop/project-"
_IDENTITY = {"apiVersion", "kind", "status", "name", "namespace", "creationTimestamp"}


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Owner:
    project: str
    # Stands for the `-- ARGS` of this run.
    variant: str

    @classmethod
    def of(cls, settings: Settings) -> "Owner":
        project = settings.project or f"{_machine()}:{os.path.realpath(settings.devfile)}"
        return cls(short_hash(project), short_hash(*settings.args)[:8])

    @property
    def label(self) -> str:
        return _LABEL_PREFIX + self.project

    def has(self, live: Object) -> bool:
        return self.label in projects_of(live)

    def stamped(self, manifest: Manifest, namespace: str, live: Object | None) -> Object:
        """The body to apply."""
        marks = {DIGEST: manifest.digest}
        if live and (annotation(live, PREEXISTING) or not (projects_of(live) or is_tilts(live))):
            marks[PREEXISTING] = "true"
        labels = dict.fromkeys([*projects_of(live), self.label], "")
        # An object exported from a cluster brings these along, and the server would refuse them.
        stale = ("namespace", "managedFields", "resourceVersion", "uid")
        metadata = {key: value for key, value in manifest.metadata.items() if key not in stale}
        for field, ours in (("labels", labels), ("annotations", marks)):
            if isinstance(theirs := metadata.get(field) or {}, dict):
                metadata[field] = theirs | ours
        return _as_stored(manifest.body) | {
            "metadata": metadata | ({"namespace": namespace} if namespace else {})
        }


def _machine() -> str:
    """A laptop's host name follows its network, so on macOS the hardware's id stands in for it."""
    if os.uname().sysname == "Darwin":
        import ctypes

        identifier = ctypes.create_string_buffer(16)
        ctypes.CDLL(None).gethostuuid(identifier, ctypes.create_string_buffer(16))
        return identifier.raw.hex()
    machine_id = Path("/etc/machine-id")
    return socket.gethostname() + (machine_id.read_text().strip() if machine_id.exists() else "")


def projects_of(live: Object | None) -> list[str]:
    return [key for key in dig(live, "metadata", "labels") or {} if key.startswith(_LABEL_PREFIX)]


def annotation(live: Object | None, name: str) -> str:
    return str(dig(live, "metadata", "annotations", name) or "")


def uid(live: Object) -> str:
    return str(live["metadata"]["uid"])


def is_terminating(live: Object) -> bool:
    return "deletionTimestamp" in live["metadata"]


def _as_stored(body: Object) -> Object:
    """A Secret's `stringData` becomes `data`. Applied as it is, a removed key would stay."""
    plain, data = body.get("stringData"), body.get("data") or {}
    if not (is_secret(body) and isinstance(plain, dict) and isinstance(data, dict)):
        return body
    if not all(isinstance(value, str) for value in plain.values()):
        return body  # the server will say what is wrong with it
    encoded = {k: base64.b64encode(v.encode(errors="replace")).decode() for k, v in plain.items()}
    return {key: value for key, value in body.items() if key != "stringData"} | {
        "data": data | encoded
    }


def is_kept(live: Object) -> bool:
    return annotation(live, "tilt.dev/down-policy") == "keep"


def is_tilts(live: Object) -> bool:
    return bool(dig(live, "metadata", "labels", "app.kubernetes.io/managed-by") == "tilt")


def taken_from_tilt(live: Object) -> list[Object] | None:
    """`managedFields` with Tilt's fields as ours, so that an apply removes those it leaves out."""
    entries = dig(live, "metadata", "managedFields") or []
    taken = [e for e in entries if e["manager"] in ("tilt", MANAGER) and not e.get("subresource")]
    if all(entry["manager"] == MANAGER for entry in taken):
        return None
    fields: Object = {}
    for entry in taken:
        _unite(fields, entry.get("fieldsV1", {}))
    ours = taken[0] | {"manager": MANAGER, "operation": "Apply", "fieldsV1": fields}
    return [ours, *(entry for entry in entries if entry not in taken)]


def _unite(target: Object, fields: Object) -> None:
    for key, children in fields.items():
        _unite(target.setdefault(key, {}), children)


def is_current(live: Object, manifest: Manifest) -> bool:
    """Applied from this very manifest, and no rendered field has since been changed by hand."""
    if annotation(live, DIGEST) != manifest.digest:
        return False
    entries = [e for e in dig(live, "metadata", "managedFields") or [] if not e.get("subresource")]
    if manifest.id.kind == "CustomResourceDefinition" and len(entries) == 1:
        return True  # spares parsing the largest objects
    ours = next((entry["fieldsV1"] for entry in entries if entry["manager"] == MANAGER), None)
    return ours is not None and _owns(ours, _as_stored(manifest.body))


def _owns(fields: Object, value: Any) -> bool:
    """Whoever changes or removes a field takes it out of its last manager's set."""
    if not fields:
        return True  # a scalar, or a value that is owned as a whole
    if isinstance(value, dict):
        return all(
            _owns(fields[f"f:{key}"], child)
            if f"f:{key}" in fields
            else key in _IDENTITY or not child
            for key, child in value.items()
        )
    if not isinstance(value, list):
        return True
    keyed = [(json.loads(key[2:]), child) for key, child in fields.items() if key.startswith("k:")]
    return all(
        any(all(item.get(k, v) == v for k, v in key.items()) and _owns(f, item) for key, f in keyed)
        for item in value
        if isinstance(item, dict)
    )
