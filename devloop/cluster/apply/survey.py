"""Looking at the objects of every kind at once, and knowing which kinds could not be seen."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from devloop.cluster.api.client import ApiError, Client, Kind, metadata_only
from devloop.cluster.marks import uid
from devloop.manifests.kinds import BUILT_IN_GROUPS
from devloop.manifests.objects import Object, ObjectId

# Numerous, and nobody's work.
_EVENTS = (("", "Event"), ("events.k8s.io", "Event"))
# A custom kind cannot be listed while its conversion webhook is down, as it often is in development.
_CUSTOM_KIND_PATIENCE = 3.0


@dataclass(frozen=True)
class Seen:
    kind: Kind
    # Only its `metadata`.
    head: Object

    @property
    def key(self) -> ObjectId:
        metadata = self.head["metadata"]
        return self.kind.key(metadata.get("namespace", ""), metadata["name"])

    @property
    def owners(self) -> list[Object]:
        references: list[Object] = self.head["metadata"].get("ownerReferences", [])
        return references


@dataclass(frozen=True)
class Gap:
    """A kind that could not be listed or, without `kind`, a group that did not name its kinds."""

    group: str
    kind: str
    error: ApiError

    @property
    def is_forbidden(self) -> bool:
        return self.error.status == 403

    def __str__(self) -> str:
        return ".".join(filter(None, [self.kind, self.group])) or "the core kinds"


@dataclass
class Survey:
    objects: list[Seen] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    def dependents(self, owner: Object) -> Iterator[Seen]:
        """All that the garbage collector would delete after it, nearest first."""
        queue = [uid(owner)]
        for current in queue:
            for dependent in self._by_owner.get(current, []):
                if uid(dependent.head) not in queue:
                    queue.append(uid(dependent.head))
                    yield dependent

    @cached_property
    def _by_owner(self) -> dict[str, list[Seen]]:
        index: dict[str, list[Seen]] = {}
        for seen in self.objects:
            for reference in seen.owners:
                index.setdefault(reference["uid"], []).append(seen)
        return index


async def stored_kinds(client: Client) -> tuple[list[Kind], list[Gap]]:
    """Each kind whose objects can be listed and deleted, in its preferred version."""
    found: dict[tuple[str, str], Kind] = {}
    gaps: dict[str, Gap] = {}

    async def kinds_of(api_version: str) -> Iterable[Kind]:
        try:
            return (await client.discover(api_version)).values()
        except ApiError as error:
            group = api_version.rpartition("/")[0]
            gaps[group] = Gap(group, "", error)
            return []

    groups = (await client.request("GET", "/apis"))["groups"]
    # The metrics APIs store nothing, and are often down in a development cluster.
    groups = [group for group in groups if not group["name"].endswith("metrics.k8s.io")]
    versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
    for kinds in await asyncio.gather(*map(kinds_of, versions)):
        for kind in kinds:
            if kind.is_stored and (kind.group, kind.name) not in _EVENTS:
                found.setdefault((kind.group, kind.name), kind)
    return list(found.values()), list(gaps.values())


async def survey(
    client: Client, kinds: Iterable[Kind], namespace: str = "", **query: str
) -> Survey:
    """Without a namespace, of the whole cluster."""

    async def of_kind(kind: Kind) -> Survey:
        try:
            within = None if kind.group in BUILT_IN_GROUPS else _CUSTOM_KIND_PATIENCE
            path, accept = kind.path(namespace), metadata_only("List")
            heads = await client.items(path, accept, within=within, **query)
        except ApiError as error:
            has_gone = error.status == 404
            return Survey(gaps=[] if has_gone else [Gap(kind.group, kind.name, error)])
        return Survey([Seen(kind, head) for head in heads])

    parts = await asyncio.gather(*map(of_kind, kinds))
    return Survey(
        [seen for part in parts for seen in part.objects],
        [gap for part in parts for gap in part.gaps],
    )


async def labelled(client: Client, label: str, namespaces: Iterable[str]) -> list[Seen]:
    """In the whole cluster or, for a kind that is closed to the user there, in these namespaces."""
    kinds, _ = await stored_kinds(client)
    everywhere = await survey(client, kinds, labelSelector=label)
    closed = {(gap.group, gap.kind) for gap in everywhere.gaps if gap.is_forbidden}
    again = [kind for kind in kinds if kind.namespaced and (kind.group, kind.name) in closed]
    nearby = [await survey(client, again, home, labelSelector=label) for home in namespaces]
    return [seen for found in (everywhere, *nearby) for seen in found.objects]
