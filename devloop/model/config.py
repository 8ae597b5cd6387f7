"""What one load of the Devfile yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from devloop.diagnostics import Span
from devloop.diagnostics.call_site import CallSite
from devloop.manifests.generated import GeneratedField
from devloop.manifests.objects import FieldPath, Manifest, ObjectId
from devloop.model.images import Images
from devloop.model.resources import CustomDeploySpec, Limits, Resource


class Origin(Protocol):
    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        """The place in the user's files that comes nearest to this field of a rendered object."""


@dataclass(frozen=True)
class YamlCall:
    """A k8s_yaml() call, or one render among its arguments. `id` lasts from run to run."""

    id: str
    site: CallSite = field(compare=False)
    is_empty: bool


@dataclass(frozen=True)
class Config:
    # In the Devfile's order. `objects` has the last of any that were allowed to repeat.
    manifests: tuple[Manifest, ...]
    objects: Mapping[ObjectId, Manifest]
    origins: Mapping[ObjectId, Origin]
    calls: tuple[YamlCall, ...]
    # The id of the call that yields each object.
    call_of: Mapping[ObjectId, str]
    generated: tuple[GeneratedField, ...]
    # Each after those that it depends on. `enabled` are the ones that this run deploys.
    resources: Mapping[str, Resource]
    enabled: Mapping[str, Resource]
    # The resources that the command line names.
    named: tuple[str, ...]
    images: Images
    # For objects that name none.
    namespace: str
    allowed_contexts: frozenset[str]
    limits: Limits
    # The Devfile stopped early with exit(), so an absence from `objects` means nothing.
    partial: bool

    @property
    def needs_cluster(self) -> bool:
        return any(resource.needs_cluster for resource in self.enabled.values())

    @property
    def custom_deploys(self) -> list[str]:
        return [name for name, r in self.resources.items() if isinstance(r.spec, CustomDeploySpec)]

    @property
    def namespaces(self) -> list[str]:
        return sorted({key.namespace for key in self.objects} - {""})
