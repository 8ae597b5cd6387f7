"""An image and its bases: built unless their inputs are known, then delivered."""

import asyncio
import functools
import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devloop.images.delivery import Delivery
from devloop.images.docker import Job, ids_of
from devloop.images.dockerfile import images_named
from devloop.images.files import BuildReading
from devloop.images.records import BuildRecord, BuildRecords
from devloop.model.images import DockerBuild, Image, Images
from devloop.process.waiting import off_loop

Log = Callable[[str, str], Awaitable[None]]
Read = Callable[[Image], BuildReading]


@dataclass(frozen=True)
class Built:
    reference: str
    reused: bool
    # Files that were written during the build, so that the image may hold any version of them.
    disturbed: frozenset[Path]


class Builder:
    """Owns the records of earlier builds, and whose turn it is at each image."""

    def __init__(self, project: Path, log: Log, use_cache: bool) -> None:
        self._project, self._log, self._use_cache = project, log, use_cache
        self._records: dict[tuple[str, bool], BuildRecords] = {}
        # Images that share a base take turns at it, and all but the first find it built.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def provide(
        self, chain: Sequence[Image], read: Read, delivery: Delivery, force: bool
    ) -> Built:
        """Make the last image of the chain available to the cluster."""
        tasks: dict[str, asyncio.Task[Built]] = {}

        async def after_bases(image: Image) -> Built:
            bases = {b: (await tasks[b.name]).reference for b in chain if b.name in image.bases}
            async with self._turns[image.name]:
                return await self._build(image, bases, read, delivery, force)

        tasks.update({image.name: asyncio.create_task(after_bases(image)) for image in chain})
        try:
            results = await asyncio.gather(*tasks.values())
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)
        show = functools.partial(self._log, chain[-1].name)
        await delivery.send(chain[-1], results[-1].reference, show)
        return Built(
            delivery.cluster_name(results[-1].reference),
            all(result.reused for result in results),
            frozenset(path for result in results for path in result.disturbed),
        )

    async def _build(
        self, image: Image, bases: dict[Image, str], read: Read, delivery: Delivery, force: bool
    ) -> Built:
        reading = await off_loop(lambda: read(image))
        inputs = (image.build, delivery.registry, list(bases.values()), reading.digest)
        key = hashlib.sha256(repr(inputs).encode()).hexdigest()
        records, outside = self._records_of(image), _outside_images(image, bases)

        async def record_of(reference: str) -> BuildRecord:
            in_docker = isinstance(image.build, DockerBuild) or not image.build.skips_local_docker
            return BuildRecord(reference, await ids_of([reference, *outside]) if in_docker else "")

        known = None if force else records.get(key)
        if known and known == await record_of(known.reference):
            return Built(known.reference, True, frozenset())
        show = functools.partial(self._log, image.name)
        reference = await Job(image, delivery, bases, reading.entries, show).build()
        disturbed, record = await asyncio.gather(off_loop(reading.disturbed), record_of(reference))
        if not disturbed:
            records.put(key, record)
        return Built(reference, False, frozenset(disturbed))

    def _records_of(self, image: Image) -> BuildRecords:
        key = (image.name, self._use_cache and _outlasts_a_restart(image))
        if key not in self._records:
            self._records[key] = BuildRecords(self._project, *key)
        return self._records[key]


def _outlasts_a_restart(image: Image) -> bool:
    """Not if the inputs are unknown, or if only the build can deliver to a new cluster."""
    build = image.build
    if isinstance(build, DockerBuild):
        return "--pull" not in build.options
    return bool(build.deps) and not build.disable_push


def _outside_images(image: Image, bases: Iterable[Image]) -> list[str]:
    if not isinstance(image.build, DockerBuild):
        return []
    built = Images(tuple(bases))
    return [
        each.reference for each in images_named(image.build) if not built.matching(each.reference)
    ]
