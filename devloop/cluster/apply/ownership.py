"""A project's claim on an object. The marks are written in the same request as the object."""

import base64
import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from devloop.cluster.apply.managed_fields import (
    MANAGER,
    OF_A_PROJECT,
    entries_of,
    is_devloops,
    is_kubectl_apply,
    owns,
    project_labels,
    set_by_kubectl_apply,
    united,
    without,
    writers_of_keys,
)
from devloop.cluster.apply.repeats import without_repeats
from devloop.cluster.marks import (
    DIGEST,
    PREEXISTING,
    PROJECT_PREFIX,
    annotation,
    is_tilts,
    projects_of,
)
from devloop.diagnostics import listing
from devloop.manifests.kinds import is_custom
from devloop.manifests.masking import is_secret
from devloop.manifests.objects import Manifest, Object, copy, dig
from devloop.model.hashing import short_hash
from devloop.model.settings import Settings

_TILT = "tilt"


_NO_ARGUMENTS = short_hash()[:8]


@dataclass(frozen=True)
class Owner:
    """The project that this run deploys."""

    project: str
    # Stands for the `-- ARGS` of this run.
    variant: str
    # What record format 1 called a named project, whatever its namespace.
    former_project: str = ""

    @classmethod
    def of(cls, settings: Settings, namespace: str) -> "Owner":
        variant = short_hash(*settings.args)[:8]
        if name := settings.project:
            return cls(short_hash(name, namespace), variant, former_project=short_hash(name))
        return cls(short_hash(f"{_machine()}:{os.path.realpath(settings.devfile)}"), variant)

    @property
    def label(self) -> str:
        return PROJECT_PREFIX + self.project

    @property
    def labels(self) -> set[str]:
        return {PROJECT_PREFIX + each for each in (self.project, self.former_project) if each}

    def has(self, live: Object) -> bool:
        return bool(self.labels & projects_of(live))

    def shares(self, live: Object | None) -> bool:
        return bool(projects_of(live) - self.labels)

    def applied(self, live: Object) -> bool:
        """As opposed to an object that a controller has copied our label to."""
        writers = [e["manager"] for e in entries_of(live) if self.label in project_labels(e)]
        return any(map(is_devloops, writers))

    def variant_of(self, live: Object) -> str:
        return str(dig(live, "metadata", "labels", self.label) or _NO_ARGUMENTS)

    def manager(self, live: Object | None) -> str:
        """An apply removes what its manager set before, so a project that joins has its own."""
        joining = f"{MANAGER}-{self.project}"
        applies_for = {entry["manager"]: project_labels(entry) for entry in entries_of(live)}
        came_first = bool(applies_for.get(MANAGER)) and applies_for[MANAGER] <= self.labels
        if applies_for.get(joining) or (self.shares(live) and not came_first):
            return joining
        return MANAGER

    def digest_mark(self, live: Object | None) -> str:
        return DIGEST + self.manager(live).removeprefix(MANAGER)

    def stamped(self, manifest: Manifest, namespace: str, live: Object | None) -> Object:
        """The body to apply."""
        marks = {self.digest_mark(live): manifest.digest}
        if live and (annotation(live, PREEXISTING) or not (projects_of(live) or is_tilts(live))):
            marks[PREEXISTING] = "true"
        labels = {self.label: "" if self.variant == _NO_ARGUMENTS else self.variant}
        # An object exported from a cluster brings these along, and the server would refuse them.
        stale = ("namespace", "managedFields", "resourceVersion", "uid")
        metadata = {key: value for key, value in manifest.metadata.items() if key not in stale}
        for field, ours in (("labels", labels), ("annotations", marks)):
            if isinstance(theirs := metadata.get(field) or {}, dict):
                metadata[field] = theirs | ours
        return _applicable(manifest) | {
            "metadata": metadata | ({"namespace": namespace} if namespace else {})
        }

    def is_current(self, live: Object, manifest: Manifest) -> bool:
        """Applied from this very manifest, and no rendered field has since been changed by hand."""
        if self.label not in projects_of(live) or self.variant_of(live) != self.variant:
            return False
        if annotation(live, self.digest_mark(live)) != manifest.digest:
            return False
        entries, manager = entries_of(live), self.manager(live)
        if any(map(set_by_kubectl_apply, entries)):
            return False
        if manifest.id.kind == "CustomResourceDefinition" and len(entries) == 1:
            return True  # spares parsing the largest objects
        ours = next((entry["fieldsV1"] for entry in entries if entry["manager"] == manager), None)
        return ours is not None and owns(ours, _applicable(manifest))

    def foreign_keys(self, live: Object) -> dict[str, str]:
        """The keys of a whole Secret that something else has written, and who."""
        return {
            key: listing(described(entry["manager"]) for entry in others) or "another tool"
            for key, writers in writers_of_keys(live).items()
            if (others := self._others_among(writers)) or not writers
        }

    def after_takeover(
        self, live: Object, spared: Object, displaced: Object
    ) -> list[Object] | None:
        """`managedFields` with all that is ours under one manager, or None if it is already.

        An apply then removes what Tilt, `kubectl apply` or a project that has gone set, and the
        files leave out. Of the two field sets, kubectl keeps `spared`, and nobody `displaced`.
        """
        manager, entries = self.manager(live), copy(entries_of(live))
        taken = [e for e in entries if e["manager"] == manager or _is_left_behind(e)]
        others = [entry for entry in entries if entry not in taken]
        # In format 1, the projects that shared an object had one manager between them.
        for entry in filter(self._applies_as, others):
            labels = entry["fieldsV1"]["f:metadata"]["f:labels"]
            ours = {
                f"f:{key}": labels.pop(f"f:{key}") for key in project_labels(entry) & self.labels
            }
            taken.append(entry | {"fieldsV1": {"f:metadata": {"f:labels": ours}}})
        claimed = [displaced]
        for entry in others:
            if kubectls := without(set_by_kubectl_apply(entry), spared):
                claimed.append(kubectls)
            entry["fieldsV1"] = without(without(entry.get("fieldsV1", {}), kubectls), displaced)
        if not any(claimed) and all(entry["manager"] == manager for entry in taken):
            return None
        as_one = (taken or entries)[0] | {
            "manager": manager,
            "operation": "Apply",
            "fieldsV1": united([*claimed, *(entry["fieldsV1"] for entry in taken)]),
        }
        of_subresources = [e for e in live["metadata"]["managedFields"] if e.get("subresource")]
        return [as_one, *(entry for entry in others if entry["fieldsV1"]), *of_subresources]

    def _others_among(self, writers: list[Object]) -> list[Object]:
        """That we have applied an equal value does not make it ours, unless kubectl applied it."""
        others = [e for e in writers if not (_is_left_behind(e) or self._applies_as(e))]
        return others if others == writers else [e for e in others if not is_kubectl_apply(e)]

    def _applies_as(self, entry: Object) -> bool:
        return is_devloops(entry["manager"]) and bool(project_labels(entry) & self.labels)


def comes_from_files(entry: Object) -> bool:
    """Whether this manager only applies some project's manifests."""
    return entry["manager"] == _TILT or is_devloops(entry["manager"])


def described(managers: str) -> str:
    """Names of managers other than ours, as the user knows them."""
    return OF_A_PROJECT.sub("another devloop project", managers)


def _is_left_behind(entry: Object) -> bool:
    return comes_from_files(entry) and not project_labels(entry)


def _applicable(manifest: Manifest) -> Object:
    """The body, spelt so that server-side apply reads it as `kubectl apply` does."""
    body = as_stored(without_repeats(manifest.body))
    # In a schema, or under one that allows it, null is a value.
    may_mean_null = is_custom(manifest.id) or manifest.id.kind == "CustomResourceDefinition"
    if may_mean_null or "spec" not in body:
        return body
    return body | {"spec": _without_nulls(body["spec"])}


def _without_nulls(value: Any) -> Any:
    """Null removes a field. Applied as it is, it would keep the defaults inside that field."""
    if isinstance(value, dict):
        return {key: _without_nulls(child) for key, child in value.items() if child is not None}
    return [_without_nulls(child) for child in value] if isinstance(value, list) else value


def as_stored(body: Object) -> Object:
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


def _machine() -> str:
    """A laptop's host name follows its network, so on macOS the hardware's id stands in for it."""
    if os.uname().sysname == "Darwin":
        import ctypes

        identifier = ctypes.create_string_buffer(16)
        ctypes.CDLL(None).gethostuuid(identifier, ctypes.create_string_buffer(16))
        return identifier.raw.hex()
    machine_id = Path("/etc/machine-id")
    return socket.gethostname() + (machine_id.read_text().strip() if machine_id.exists() else "")
