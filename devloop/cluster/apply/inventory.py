"""The project's record in the cluster: everything that it may have applied.

It is one or more ConfigMaps with a key for each item, changed by merge patches, so that two loops
never lose each other's items. An entry is written before its object and removed after it.
"""

import asyncio
import contextlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from devloop.cluster.api.client import CONFIG_MAPS, MERGE_PATCH, ApiError, Client, metadata_only
from devloop.cluster.apply.entries import CustomDeploy, Entry, Item, decode, encode
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.survey import labelled
from devloop.cluster.marks import keep_mark
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.objects import Object
from devloop.model.resources import UNCATEGORIZED

T = TypeVar("T", bound=Item)

FORMAT = 2
_LABEL = "devloop/record"
# Far below a ConfigMap's 1 MiB, since another loop may be filling the same page.
_PAGE_BYTES = 300_000


@dataclass(eq=False)
class _Page:
    """One ConfigMap, as we last saw or left it."""

    namespace: str
    name: str
    rows: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return CONFIG_MAPS.path(self.namespace, self.name)


class Inventory:
    """Owns the pages and what they say. Reading and writing raise Problem if it is unusable."""

    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._owner = client, owner
        self._pages: list[_Page] = []
        # Of a named project in format 1. Items leave it as they are written, and none is added.
        self._former: _Page | None = None
        self._lock = asyncio.Lock()
        self._unwritten: dict[str, Item | None] = {}
        self.items: dict[str, Item] = {}
        # The namespaces of the render, where the record goes if the default one will not have it.
        self.other_homes: list[str] = []

    def all(self, sort: type[T]) -> list[T]:
        return [item for item in self.items.values() if isinstance(item, sort)]

    @property
    def applied(self) -> list[Entry]:
        """What devloop applied itself, as opposed to a custom deploy."""
        return [entry for entry in self.all(Entry) if not entry.uid]

    def objects_of(self, deploy: CustomDeploy) -> list[Entry]:
        return [entry for entry in self.all(Entry) if entry.uid and entry.call == deploy.name]

    async def read(self) -> None:
        """If the record has been deleted, what we knew stands, and the next write restores it."""
        async with self._lock:
            known_home = [page.namespace for page in self._pages[:1] if page.namespace]
            pages = await self._find(self._owner.project, known_home)
            if (former := self._owner.former_project) and (self._former or not known_home):
                self._former = next(iter(await self._find(former, [])), None)
            if pages or not known_home:
                self._pages, self.items = pages, {}
                self._take_in(self._inherited())
                for page in pages:
                    self._take_in(_decoded(page))

    async def recover(self) -> None:
        """Add whatever has the project's label and no entry, as after an edit of the record."""
        owner, homes = self._owner, {self._client.namespace, *self.other_homes}
        found = await labelled(self._client, owner.label, homes)
        await self.read()
        recorded = {entry.key for entry in self.applied}
        lost = [
            Entry(
                seen.key,
                seen.kind.api_version,
                owner.variant_of(seen.head),
                UNCATEGORIZED,
                # It may be from a run with that default namespace, which shares this label.
                by_default=seen.key.namespace not in {"", *homes} and not owner.former_project,
            )
            for seen in found
            if seen.key not in recorded and owner.applied(seen.head) and not keep_mark(seen.head)
        ]
        await self.add(*lost)

    async def add(self, *items: Item) -> None:
        await self._write({item.name: item for item in items})

    async def drop(self, items: Iterable[Item]) -> None:
        await self._write({item.name: None for item in items})

    async def remove_empty_pages(self) -> None:
        if self._former:
            await self._remove_if_empty(self._former)
        # From the last, since a gap would hide the pages after it.
        while self._pages and await self._remove_if_empty(self._pages[-1]):
            self._pages.pop()

    @property
    def _homes(self) -> list[str]:
        return list(dict.fromkeys([self._client.namespace, *self.other_homes, "default"]))

    async def _find(self, project: str, homes: list[str]) -> list[_Page]:
        for namespace in homes or await self._likely_homes(project):
            pages: list[_Page] = []
            while page := await self._fetch(_Page(namespace, _page_name(project, len(pages)))):
                pages.append(page)
            if pages:
                return pages
        return []

    async def _likely_homes(self, project: str) -> list[str]:
        try:
            found = await self._client.items(
                CONFIG_MAPS.path(), metadata_only("List"), labelSelector=f"{_LABEL}={project}"
            )
        except ApiError:
            return self._homes
        # The default namespace is tried in any case, since the label may have been removed.
        homes = (item["metadata"]["namespace"] for item in found)
        return list(dict.fromkeys([self._client.namespace, *homes]))

    async def _fetch(self, page: _Page) -> _Page | None:
        try:
            found = await self._client.get(page.path)
        except ApiError as error:
            if error.status == 403:
                return None
            raise _unusable(error) from None
        return _Page(page.namespace, page.name, _rows(found)) if found else None

    def _take_in(self, rows: Mapping[str, Item | None]) -> None:
        """A row that was edited by hand is put right by the next write."""
        for name, item in rows.items():
            if item:
                self.items[item.name] = item
            if not item or item.name != name:
                self._unwritten.setdefault(name, None)
                self._unwritten |= {item.name: item} if item else {}

    def _inherited(self) -> dict[str, Item]:
        """The former record may be shared with projects of this name in other namespaces."""
        if (page := self._former) is None:
            return {}
        entries = {name: e for name, e in _decoded(page).items() if isinstance(e, Entry)}
        namespace = self._client.namespace

        def is_ours(entry: Entry) -> bool:
            if entry.by_default or entry.key.namespace == namespace:
                return entry.key.namespace == namespace
            fell_back = page.namespace in self._homes and entry.key.namespace in self.other_homes
            return page.namespace == namespace or fell_back

        if not any(map(is_ours, entries.values())):
            return {}
        # Those of other namespaces tell `down` that what is shared is still in use.
        return {name: e for name, e in entries.items() if is_ours(e) or e.is_elsewhere(namespace)}

    async def _write(self, changes: dict[str, Item | None]) -> None:
        """Changes that arrive while a write is under way share the next one."""
        if not changes:
            return
        self._unwritten |= changes
        async with self._lock:
            batch = dict(self._unwritten)
            if changes.keys().isdisjoint(batch):
                return
            placed = self._place({name: encode(item) for name, item in batch.items() if item})
            for page, rows in placed.items():
                await self._patch(page, {"format": str(FORMAT), **rows})
            # Only now, so that an item that moves is never on no page.
            for page in filter(None, [*self._pages, self._former]):
                if gone := (page.rows.keys() & batch.keys()) - placed.get(page, {}).keys():
                    await self._patch(page, dict.fromkeys(gone))
            self.items = {name: item for name, item in (self.items | batch).items() if item}
            self._unwritten = {k: v for k, v in self._unwritten.items() if batch.get(k, k) is not v}

    def _place(self, rows: dict[str, str]) -> dict[_Page, dict[str, str]]:
        """Each row on the first page with room. One that is there already tends to stay."""
        placed: dict[_Page, dict[str, str]] = {}
        waiting = dict(rows)
        for number in itertools.count():
            if not waiting:
                break
            if number == len(self._pages):
                home = self._pages[0].namespace if self._pages else ""
                self._pages.append(_Page(home, _page_name(self._owner.project, number)))
            page = self._pages[number]
            used = sum(len(name + text) for name, text in page.rows.items() if name not in rows)
            for name in sorted(waiting, key=lambda name: name not in page.rows):
                if (used := used + len(name + waiting[name])) > _PAGE_BYTES:
                    break
                placed.setdefault(page, {})[name] = waiting.pop(name)
        return placed

    async def _patch(self, page: _Page, data: dict[str, str | None]) -> None:
        rows = {k: v for k, v in (page.rows | data).items() if v is not None and k != "format"}
        page.namespace = page.namespace or self._pages[0].namespace
        try:
            is_there = bool(page.namespace) and await self._merge(page, data)
            if not is_there and rows and page is not self._former:
                await self._create(page, rows, data)
        except ApiError as error:
            raise _unusable(error) from None
        page.rows = rows

    async def _merge(self, page: _Page, data: dict[str, str | None]) -> bool:
        """False if the page does not exist."""
        try:
            await self._client.request(
                "PATCH", page.path, {"data": data}, content_type=MERGE_PATCH, accept=metadata_only()
            )
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    async def _create(self, page: _Page, rows: dict[str, str], data: dict[str, str | None]) -> None:
        body = {
            "metadata": {"name": page.name, "labels": {_LABEL: self._owner.project}},
            "data": {"format": str(FORMAT)} | rows,
        }
        errors = []
        for namespace in self._homes if page is self._pages[0] else [self._pages[0].namespace]:
            try:
                await self._client.request("POST", CONFIG_MAPS.path(namespace), body)
            except ApiError as error:
                if error.status != 409 or not await self._merge(_Page(namespace, page.name), data):
                    errors.append(error)
                    continue
            page.namespace = namespace
            return
        raise errors[0]

    async def _remove_if_empty(self, page: _Page) -> bool:
        if (found := await self._client.get(page.path)) is None:
            return True
        if any(map(decode, _rows(found).values())):
            return False
        unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
        with contextlib.suppress(ApiError):
            await self._client.request("DELETE", page.path, {"preconditions": unchanged})
            return True
        return False


def _decoded(page: _Page) -> dict[str, Item | None]:
    return {name: decode(text) for name, text in page.rows.items()}


def _page_name(project: str, number: int) -> str:
    return f"devloop-{project}" + (f"-{number}" if number else "")


def _rows(config_map: Object) -> dict[str, str]:
    rows, metadata = dict(config_map.get("data") or {}), config_map["metadata"]
    version = rows.pop("format", "")
    if version.isdecimal() and float(version) > FORMAT:
        raise Problem(
            Diagnostic(
                "record-unusable",
                "the record of this project is from a newer devloop",
                notes=(f"it is ConfigMap {metadata['name']} in {metadata['namespace']}",),
                help="upgrade devloop",
            )
        )
    return rows


def _unusable(error: ApiError) -> Problem:
    return Problem(
        Diagnostic(
            "record-unusable",
            "devloop cannot use its record of what it applies, so it changes nothing new",
            notes=(error.message,),
            help="it needs a namespace in which you may write ConfigMaps: see --namespace",
        )
    )
