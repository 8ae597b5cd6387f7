"""Where a generated value stands."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from devloop.manifests.objects import FieldPath, Manifest, ObjectId, walk


class Sighting(NamedTuple):
    """A value as a render has it, recognisable wherever the Devfile has moved it since."""

    kind: str
    key: str
    value: object


@dataclass(frozen=True)
class Twin:
    """What the second render had in its place."""

    value: object
    # Stands for the render: its certificates belong together.
    render: object


@dataclass(frozen=True)
class GeneratedField:
    object: ObjectId
    path: FieldPath
    twin: Twin


def generated_fields(
    manifests: Iterable[Manifest], twins: Mapping[Sighting, Twin]
) -> tuple[GeneratedField, ...]:
    kinds = {sighting.kind for sighting in twins}
    return tuple(
        GeneratedField(manifest.id, path, twins[sighting])
        for manifest in (manifests if kinds else ())
        if manifest.id.kind in kinds
        for path, sighting in sightings(manifest)
        if sighting in twins
    )


def sightings(manifest: Manifest) -> Iterator[tuple[FieldPath, Sighting]]:
    for path, value in walk(manifest.body):
        if type(value) in (str, int):
            key = path[-1] if isinstance(path[-1], str) else ""
            yield path, Sighting(manifest.id.kind, key, value)
