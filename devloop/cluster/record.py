"""The project's record in the cluster: every object that it may have applied.

It is a ConfigMap with one key for each entry, changed by merge patches, so that two loops never
lose each other's entries. An entry is written before its object and removed after it.
"""

import asyncio
import contextlib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from devloop.cluster.client import CONFIG_MAPS, MERGE_PATCH, ApiError, Client, metadata_only
from devloop.cluster.ownership import Owner, short_hash
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.objects import Manifest, Object, ObjectId

FORMAT = "1"
_LABEL = "devloop/record"


@dataclass(frozen=True)
class Entry:
    key: ObjectId
    api_version: str
    variant: str
    resource: str
    # The manifest names no namespace, so this entry belongs to runs with this default one.
    by_default: bool = False
    # Of a Job or Pod: the digest that ran to its end, and so must not run again.
    finished: str = ""

    @classmethod
    def of(cls, manifest: Manifest, key: ObjectId, variant: str, resource: str) -> "Entry":
        by_default = bool(key.namespace and not manifest.id.namespace)
        return cls(key, manifest.api_version, variant, resource, by_default)

    @property
    def name(self) -> str:
        return short_hash(*self.key, self.variant)

    def is_elsewhere(self, default_namespace: str) -> bool:
        return self.by_default and self.key.namespace != default_namespace

    def encode(self) -> str:
        fields = [
            self.api_version,
            *self.key[1:],
            self.variant,
            self.resource,
            self.by_default,
            self.finished,
        ]
        return json.dumps(fields, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> "Entry":
        api_version, kind, namespace, name, *rest = json.loads(text)
        return cls(
            ObjectId(api_version.rpartition("/")[0], kind, namespace, name), api_version, *rest
        )


class Record:
    def __init__(self, client: Client, owner: Owner) -> None:
        self._client = client
        self._id = owner.project
        self._name = f"devloop-{self._id}"
        self._home: str | None = None
        self._lock = asyncio.Lock()
        self._unwritten: dict[str, Entry | None] = {}
        self.entries: dict[str, Entry] = {}
        # The namespaces of the render, where the record goes if the default one will not have it.
        self.other_homes: list[str] = []

    async def read(self) -> None:
        async with self._lock:
            for namespace in [self._home] if self._home else await self._likely_homes():
                try:
                    found = await self._client.get(CONFIG_MAPS.path(namespace, self._name))
                except ApiError as error:
                    if error.status == 403:
                        continue
                    raise self._unusable(error) from None
                if found:
                    self._home, self.entries = namespace, self._decoded(found)
                    return

    async def add(self, entry: Entry) -> None:
        await self._write({entry.name: entry})

    async def drop(self, entries: Iterable[Entry]) -> None:
        await self._write({entry.name: None for entry in entries})

    async def remove_if_empty(self) -> None:
        path = CONFIG_MAPS.path(self._home or "", self._name)
        if self._home and (found := await self._client.get(path)) and not self._decoded(found):
            unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
            with contextlib.suppress(ApiError):
                await self._client.request("DELETE", path, {"preconditions": unchanged})

    @property
    def _homes(self) -> list[str]:
        return list(dict.fromkeys([self._client.namespace, *self.other_homes, "default"]))

    async def _likely_homes(self) -> list[str]:
        try:
            found = await self._client.items(
                CONFIG_MAPS.path(), metadata_only("List"), labelSelector=f"{_LABEL}={self._id}"
            )
        except ApiError:
            return self._homes
        homes = [item["metadata"]["namespace"] for item in found]
        return sorted(homes, key=lambda home: home != self._client.namespace)

    async def _write(self, changes: dict[str, Entry | None]) -> None:
        """Changes that arrive while a write is under way share the next one."""
        self._unwritten |= changes
        async with self._lock:
            batch = dict(self._unwritten)
            if changes.keys().isdisjoint(batch):
                return
            entries = {name: entry for name, entry in (self.entries | batch).items() if entry}
            if not (self._home and await self._patch(self._home, batch)) and entries:
                await self._create(entries, batch)
            self.entries = entries
            self._unwritten = {k: v for k, v in self._unwritten.items() if batch.get(k, k) is not v}

    async def _patch(self, namespace: str, batch: dict[str, Entry | None]) -> bool:
        data = {name: entry and entry.encode() for name, entry in batch.items()}
        path = CONFIG_MAPS.path(namespace, self._name)
        try:
            await self._client.request(
                "PATCH", path, {"data": data}, content_type=MERGE_PATCH, accept=metadata_only()
            )
        except ApiError as error:
            if error.status != 404:
                raise self._unusable(error) from None
            return False
        return True

    async def _create(self, entries: dict[str, Entry], batch: dict[str, Entry | None]) -> None:
        body = {
            "metadata": {"name": self._name, "labels": {_LABEL: self._id}},
            "data": {"format": FORMAT} | {name: entry.encode() for name, entry in entries.items()},
        }
        errors = []
        for namespace in self._homes:
            try:
                await self._client.request("POST", CONFIG_MAPS.path(namespace), body)
            except ApiError as error:
                if error.status != 409 or not await self._patch(namespace, batch):
                    errors.append(error)
                    continue
            self._home = namespace
            return
        raise self._unusable(errors[0])

    def _unusable(self, error: ApiError) -> Problem:
        return Problem(
            Diagnostic(
                "record-unusable",
                "devloop cannot use its record of what it applies, so it changes nothing new",
                notes=(error.message,),
                help="it needs a namespace in which you may write ConfigMaps: see --namespace",
            )
        )

    def _decoded(self, found: Object) -> dict[str, Entry]:
        data = dict(found.get("data") or {})
        version = data.pop("format", None)
        with contextlib.suppress(ValueError, TypeError):
            if version == FORMAT:
                return {name: Entry.decode(text) for name, text in data.items()}
        damaged = version in (FORMAT, None)
        raise Problem(
            Diagnostic(
                "record-unusable",
                f"the record of this project {'is damaged' if damaged else 'is from a newer devloop'}",
                notes=(f"it is ConfigMap {self._name} in {found['metadata']['namespace']}",),
                help="delete it to start a new one" if damaged else "upgrade devloop",
            )
        )
