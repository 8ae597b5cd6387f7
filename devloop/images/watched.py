"""The watch on the files of one image and its bases."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from devloop.images.changes import Digests
from devloop.images.files import BuildReading, TreeRecord, read_apart
from devloop.model.images import Image, SourceTree
from devloop.process.waiting import off_loop
from devloop.watch.inputs import Ignore, is_scratch
from devloop.watch.service import Records, WatchService

# A tree, and the file in it that does not count.
_Source = tuple[SourceTree, Path | None]


class WatchedFiles:
    """Owns one subscription, the records behind it, and the digests that they give."""

    def __init__(self, watch: WatchService, on_change: Callable[[dict[Path, bool]], None]) -> None:
        """`on_change` gets the changed paths, each with whether it existed before."""
        self.digests = Digests()
        self._on_change = on_change
        self._subscription = watch.subscribe(self._take)
        self._records: dict[_Source, TreeRecord] = {}
        self._wanted: list[_Source] = []
        self._unwatched: Ignore = is_scratch
        self._reconfigured = asyncio.Event()
        self._updating = asyncio.Lock()

    @property
    def is_recorded(self) -> bool:
        return self._records.keys() == set(self._wanted)

    def configure(self, chain: Sequence[Image], unwatched: Ignore) -> None:
        wanted = [source for image in chain for source in _sources(image)]
        if (wanted, unwatched) != (self._wanted, self._unwatched):
            self._wanted, self._unwatched = wanted, unwatched
            self._reconfigured.set()

    def read(self, image: Image) -> BuildReading:
        """From any thread."""
        records = self._records
        return BuildReading(image, {s[0]: records[s] for s in _sources(image) if s in records})

    async def catch_up(self, suspects: Collection[Path]) -> None:
        await self._subscription.catch_up(suspects)

    async def run(self) -> None:
        while True:
            await self._reconfigured.wait()
            self._reconfigured.clear()
            for record in self._records.values():
                record.unwatched = self._unwatched
            if not self.is_recorded:
                await self._record(self._wanted)
            await self._take_what_is_no_longer_ignored()

    def close(self) -> None:
        self._subscription.close()

    async def _record(self, wanted: list[_Source]) -> None:
        def record() -> tuple[dict[_Source, TreeRecord], dict[Path, str | None]]:
            old, current = self._records, self.digests.current
            new = {s: old.get(s) or TreeRecord.read(*s, self._unwatched) for s in wanted}
            found = {path: digest for each in new.values() for path, digest in each.digests()}
            differing = {p: digest for p, digest in found.items() if current.get(p) != digest}
            return new, {**dict.fromkeys(current.keys() - found.keys()), **differing}

        async with self._updating:
            self._records, found = await off_loop(record)
            self._subscription.follow(Records([each.inputs for each in self._records.values()]))
            self.digests.update(found)
        self._on_change({})

    async def _take_what_is_no_longer_ignored(self) -> None:
        records = list(self._records.values())
        if paths := await off_loop(lambda: {p for each in records for p in each.readmitted()}):
            await self._take(paths)
            # There may be new folders to watch.
            self._subscription.follow(Records([each.inputs for each in records]))

    async def _take(self, paths: set[Path]) -> None:
        def take() -> dict[Path, str | None]:
            found: dict[Path, str | None] = {}
            for record in self._records.values():
                for path, digest in record.take(paths):
                    found[path] = digest or found.get(path)
            return found

        async with self._updating:
            changed = self.digests.update(await off_loop(take))
        if changed:
            self._on_change(changed)


def _sources(image: Image) -> list[_Source]:
    return [(tree, read_apart(image)) for tree in image.trees]
