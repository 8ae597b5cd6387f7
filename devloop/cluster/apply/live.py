"""The project's objects as they are in the cluster, from one watch for each kind."""

import asyncio
import functools
from collections.abc import Callable

from devloop.cluster.api.client import Client, Kind
from devloop.cluster.api.informer import Informer, OnChange
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.readiness import has_readiness
from devloop.manifests.objects import Object, ObjectId


class Live:
    """Only what has a readiness is held whole. Of the rest, the metadata is enough."""

    def __init__(
        self,
        client: Client,
        owner: Owner,
        tasks: asyncio.TaskGroup,
        on_change: Callable[[], None],
    ) -> None:
        self._client, self._owner, self._tasks, self._on_change = client, owner, tasks, on_change
        self._informers: dict[tuple[Kind, str], Informer] = {}
        self._subscribers: dict[ObjectId, OnChange] = {}

    def unsubscribe(self, key: ObjectId, subscriber: OnChange) -> None:
        if self._subscribers.get(key) == subscriber:
            del self._subscribers[key]

    async def watching(self, kind: Kind, key: ObjectId, subscriber: OnChange) -> Informer:
        """Across the cluster where that is allowed, else in the object's namespace."""
        self._subscribers[key] = subscriber
        for namespace in dict.fromkeys(["", key.namespace]):
            if (informer := self._informers.get((kind, namespace))) is None:
                changed = functools.partial(self._changed, key)
                informer = self._informers[kind, namespace] = Informer(
                    self._client,
                    kind,
                    namespace,
                    changed,
                    has_readiness(key),
                    labelSelector=self._owner.label,
                )
                self._tasks.create_task(informer.run(kind.namespaced and not namespace))
            await informer.tried.wait()
            if not informer.forbidden:
                break
        assert informer
        return informer

    def _changed(self, like: ObjectId, old: Object | None, new: Object | None) -> None:
        metadata = (new or old or {})["metadata"]
        key = like._replace(namespace=metadata.get("namespace", ""), name=metadata["name"])
        if subscriber := self._subscribers.get(key):
            subscriber(old, new)
            self._on_change()
