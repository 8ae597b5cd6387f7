"""A list of objects kept current by a watch."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from devloop.cluster.api.client import JSON, ApiError, Client, Kind, json_object, metadata_only
from devloop.manifests.objects import Object, dig

# Called with the object as it was and as it is. Either may be None.
OnChange = Callable[[Object | None, Object | None], None]

_RETRY_AFTER = 1.0
_RETRY_FORBIDDEN_AFTER = 5.0
_WATCH_SECONDS = 300


class _NotAWatch(Exception):
    """The reply holds something other than events, such as a gateway's login page."""


class Informer:
    """Owns the objects of one kind, and lists them again whenever their watch breaks."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        namespace: str,
        on_change: OnChange,
        whole: bool,
        **query: Any,
    ) -> None:
        self._client, self._path = client, kind.path(namespace)
        self._on_change, self._whole, self._query = on_change, whole, query
        self.objects: dict[tuple[str, str], Object] = {}
        # Set after the first attempt to list, whatever came of it.
        self.tried = asyncio.Event()
        self.forbidden = False

    def put(self, body: Object) -> None:
        """A reply can be newer than the watch, and so can an event be older than a reply."""
        key = _key(body)
        old = self.objects.get(key)
        if old is None or not _is_older(body, old):
            self.objects[key] = body if self._whole else {"metadata": body["metadata"]}
            self._on_change(old, self.objects[key])

    async def run(self, give_up_if_forbidden: bool = False) -> None:
        while True:
            try:
                version = await self._list()
                self.tried.set()
                while True:
                    version = await self._watch(version)
            except ApiError as error:
                self.forbidden = error.status == 403 and not self.tried.is_set()
                self.tried.set()
                if self.forbidden and give_up_if_forbidden:
                    return
                if error.status != 410:
                    await asyncio.sleep(
                        _RETRY_FORBIDDEN_AFTER if error.status == 403 else _RETRY_AFTER
                    )
            except _NotAWatch:
                await asyncio.sleep(_RETRY_AFTER)
            except OSError:
                await self._client.reconnected()

    async def _list(self) -> str:
        known = dict(self.objects)
        accept = JSON if self._whole else metadata_only("List")
        listed = await self._client.request(
            "GET", self._path, accept=accept, having="items", **self._query
        )
        present = {_key(body): body for body in listed["items"] or []}
        for key, body in known.items():
            if key not in present and self.objects.get(key) is body:
                self._on_change(self.objects.pop(key), None)
        for body in present.values():
            self.put(body)
        return str(dig(listed, "metadata", "resourceVersion") or "")

    async def _watch(self, version: str) -> str:
        options = {"watch": "1", "allowWatchBookmarks": "1", "timeoutSeconds": str(_WATCH_SECONDS)}
        accept, started = JSON if self._whole else metadata_only(), time.monotonic()
        query = {**self._query, **options, "resourceVersion": version}
        # The server ends each watch itself; one that outlives that has silently died.
        async with asyncio.timeout(_WATCH_SECONDS + 30):
            async with self._client.stream(self._path, accept, **query) as chunks:
                async for event in _events(chunks):
                    body = event["object"]
                    version = body["metadata"]["resourceVersion"]
                    if event["type"] == "DELETED":
                        old = self.objects.get(_key(body))
                        if old and old["metadata"]["uid"] == body["metadata"]["uid"]:
                            self._on_change(self.objects.pop(_key(body)), None)
                    elif event["type"] != "BOOKMARK":
                        self.put(body)
        if time.monotonic() - started < _RETRY_AFTER:
            await asyncio.sleep(_RETRY_AFTER)
        return version


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[Object]:
    partial = b""
    async for chunk in chunks:
        *lines, partial = (partial + chunk).split(b"\n")
        for line in filter(None, lines):
            yield _event(line)
    if partial.strip():
        yield _event(partial)


def _event(line: bytes) -> Object:
    event = json_object(line) or {}
    if event.get("type") == "ERROR" and isinstance(event.get("object"), dict):
        raise ApiError(event["object"].get("code", 500), event["object"])
    if "type" not in event or not dig(event, "object", "metadata", "resourceVersion"):
        raise _NotAWatch
    return event


def _key(body: Object) -> tuple[str, str]:
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def _is_older(body: Object, other: Object) -> bool:
    one, two = (str(each["metadata"].get("resourceVersion", "")) for each in (body, other))
    same_object = body["metadata"].get("uid") == other["metadata"].get("uid")
    return same_object and one.isdigit() and two.isdigit() and int(one) < int(two)
