"""What one load of the Devfile yields."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from devloop.diagnostics import Span
from devloop.manifests.objects import FieldPath, Manifest, ObjectId


class Origin(Protocol):
    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        """The place in the user's files that comes nearest to this field of a rendered object."""


@dataclass(frozen=True)
class Config:
    # In the Devfile's order. `objects` has the last of any that were allowed to repeat.
    manifests: tuple[Manifest, ...]
    objects: Mapping[ObjectId, Manifest]
    origins: Mapping[ObjectId, Origin]
    # The Devfile stopped early with exit(), so an absence from `objects` means nothing.
    partial: bool = False
