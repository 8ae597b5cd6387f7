"""What the record says, and how each entry is written down. docs/deploy.md has the format."""

import json
from dataclasses import dataclass
from typing import Any

from devloop.manifests.objects import Manifest, ObjectId
from devloop.model.hashing import short_hash

_CUSTOM_DEPLOY = "k8s_custom_deploy"


@dataclass(frozen=True)
class Entry:
    """An object that the project may have applied."""

    key: ObjectId
    api_version: str
    variant: str
    resource: str
    # The manifest names no namespace, so this entry belongs to runs with this default one.
    by_default: bool = False
    # Of a Job or Pod: the digest that ran to its end, and so must not run again.
    finished: str = ""
    # The id of its k8s_yaml() call, if that is known, or the name of its CustomDeploy.
    call: str = ""
    # Only for what a custom deploy applied, which has no label to be known by.
    uid: str = ""

    @classmethod
    def of(
        cls, manifest: Manifest, key: ObjectId, variant: str, resource: str, call: str = ""
    ) -> "Entry":
        by_default = bool(key.namespace and not manifest.id.namespace)
        return cls(key, manifest.api_version, variant, resource, by_default, call=call)

    @property
    def name(self) -> str:
        return short_hash(*self.key, self.variant, *([self.call] if self.uid else []))

    def is_elsewhere(self, default_namespace: str) -> bool:
        return self.by_default and self.key.namespace != default_namespace

    def fields(self) -> Any:
        where = [self.api_version, *self.key[1:]]
        whose = [self.variant, self.resource, self.by_default]
        return [*where, *whose, self.finished, self.call, self.uid]


@dataclass(frozen=True)
class CustomDeploy:
    """A k8s_custom_deploy whose apply_cmd may have run. Its objects are entries of their own."""

    resource: str
    variant: str
    # The default namespace of the run.
    namespace: str
    # Names the delete_cmd, which is kept on the machine that deployed.
    command: str

    @property
    def key(self) -> ObjectId:
        return ObjectId("", _CUSTOM_DEPLOY, "", self.resource)

    @property
    def name(self) -> str:
        return short_hash(_CUSTOM_DEPLOY, self.resource, self.variant, self.namespace)

    def fields(self) -> Any:
        return {_CUSTOM_DEPLOY: [self.resource, self.variant, self.namespace, self.command]}


@dataclass(frozen=True)
class EmptyCall:
    """A k8s_yaml() call that yielded nothing while nothing was missing, so that is normal for it."""

    call: str
    variant: str

    @property
    def name(self) -> str:
        return short_hash("empty", self.call, self.variant)

    def fields(self) -> Any:
        return {"empty": [self.call, self.variant]}


Item = Entry | CustomDeploy | EmptyCall


def encode(item: Item) -> str:
    return json.dumps(item.fields(), separators=(",", ":"))


def decode(text: str) -> Item | None:
    """None for what no devloop wrote."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return None
    match fields:
        case {"k8s_custom_deploy": [str(resource), str(variant), str(namespace), str(command)]}:
            return CustomDeploy(resource, variant, namespace, command)
        case {"empty": [str(call), str(variant)]}:
            return EmptyCall(call, variant)
        case [str(version), str(kind), str(namespace), str(name), *rest] if version and name:
            key = ObjectId(version.rpartition("/")[0], kind, namespace, name)
            # Format 1 ends after `finished`.
            if list(map(type, rest)) in ([str, str, bool, str], [str, str, bool, str, str, str]):
                return Entry(key, version, *rest)
    return None
