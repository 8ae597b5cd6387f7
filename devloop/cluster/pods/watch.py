"""The pods of some namespaces, each with everything that owns it and the Warning events there."""

import asyncio
from collections.abc import Callable, Iterable, Mapping

from devloop.cluster.api.client import PODS, ApiError, Client, Kind, metadata_only
from devloop.cluster.api.informer import Informer
from devloop.cluster.marks import uid
from devloop.manifests.objects import Object, dig

_EVENTS = Kind("v1", "Event", "events", True)


class PodWatch:
    def __init__(
        self, client: Client, tasks: asyncio.TaskGroup, on_change: Callable[[], None]
    ) -> None:
        self._client, self._tasks, self._on_change = client, tasks, on_change
        self._informers: dict[str, tuple[Informer, Informer]] = {}
        # For each direct owner of a pod: its own uid and those above it.
        self._ancestry: dict[str, set[str]] = {}
        # By the uid of the object that they are about, and their own.
        self._warnings: dict[str, dict[str, Object]] = {}
        self._by_ancestor: dict[str, list[Object]] | None = None
        # PodWatch that were there before devloop looked, whose old logs are of little interest.
        self.inherited: set[str] = set()

    def watch(self, namespace: str) -> None:
        if namespace not in self._informers:
            pods = Informer(self._client, PODS, namespace, self._pod_changed, True)
            warnings = Informer(
                self._client,
                _EVENTS,
                namespace,
                self._event_changed,
                True,
                fieldSelector="type=Warning",
            )
            self._informers[namespace] = (pods, warnings)
            for informer in (pods, warnings):
                self._tasks.create_task(informer.run())

    def of(self, uids: Iterable[str], selectors: Iterable[Mapping[str, str]] = ()) -> list[Object]:
        """Oldest first."""
        if self._by_ancestor is None:
            self._by_ancestor = self._index()
        found = {uid(pod): pod for owner in uids for pod in self._by_ancestor.get(owner, [])}
        for selector in selectors:
            for pod in self._all():
                if selector.items() <= (dig(pod, "metadata", "labels") or {}).items():
                    found[uid(pod)] = pod
        return sorted(found.values(), key=lambda pod: pod["metadata"]["creationTimestamp"])

    def warnings(self, live: Object) -> list[Object]:
        return list(self._warnings.get(uid(live), {}).values())

    def _event_changed(self, old: Object | None, new: Object | None) -> None:
        event = new or old or {}
        about = str(dig(event, "involvedObject", "uid"))
        events = self._warnings.setdefault(about, {})
        events.pop(uid(event), None)
        if new:
            events[uid(new)] = new
        elif not events:
            del self._warnings[about]
        self._on_change()

    def _all(self) -> list[Object]:
        return [pod for pods, _ in self._informers.values() for pod in pods.objects.values()]

    def _index(self) -> dict[str, list[Object]]:
        index: dict[str, list[Object]] = {}
        in_use = {}
        for pod in self._all():
            ancestors = {uid(pod)}
            for reference in pod["metadata"].get("ownerReferences", []):
                in_use[reference["uid"]] = self._ancestry[reference["uid"]]
                ancestors |= in_use[reference["uid"]]
            for ancestor in ancestors:
                index.setdefault(ancestor, []).append(pod)
        self._ancestry = in_use
        return index

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        if new:
            new["metadata"].pop("managedFields", None)
            namespace = new["metadata"]["namespace"]
            if not self._informers[namespace][0].tried.is_set():
                self.inherited.add(uid(new))
            for reference in new["metadata"].get("ownerReferences", []):
                if reference["uid"] not in self._ancestry:
                    found = self._ancestry[reference["uid"]] = {reference["uid"]}
                    self._tasks.create_task(self._climb(reference, namespace, found))
        self._by_ancestor = None
        self._on_change()

    async def _climb(self, reference: Object, namespace: str, found: set[str]) -> None:
        try:
            kind = await self._client.kind(reference["apiVersion"], reference["kind"])
            path = kind and kind.path(namespace, reference["name"])
            owner = await self._client.get(path, metadata_only()) if path else None
        except ApiError:
            return
        for above in dig(owner, "metadata", "ownerReferences") or []:
            if above["uid"] not in found:
                found.add(above["uid"])
                self._by_ancestor = None
                self._on_change()
                await self._climb(above, namespace, found)


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status") or {}
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
