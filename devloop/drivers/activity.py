"""What devloop's own commands and servers are doing, as far as the other resources must know."""

import asyncio
import math
import time
from dataclasses import dataclass


@dataclass
class _Run:
    # The resource itself, and those whose writes led to this run.
    lineage: frozenset[str]
    until: float = math.inf


class Activity:
    """Owns who may be writing files now, and the servers that are still shutting down."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}
        self._ending: set[asyncio.Task[None]] = set()

    def begin(self, resource: str, caused_by: frozenset[str]) -> None:
        self._runs[resource] = _Run(caused_by | {resource})

    def end(self, resource: str, *, after: float = 0) -> None:
        if run := self._runs.get(resource):
            run.until = time.monotonic() + after

    def possible_causes(self) -> frozenset[str]:
        """Of a change that is seen now. Empty if only the user can have made it."""
        active = (run for run in self._runs.values() if run.until > time.monotonic())
        return frozenset(name for run in active for name in run.lineage)

    def stop(self, server: asyncio.Task[None]) -> None:
        server.cancel()
        self._ending.add(server)
        server.add_done_callback(self._ending.discard)

    async def until_stopped(self) -> None:
        """A new server may need the port of an old one, even under another name."""
        if self._ending:
            await asyncio.wait(self._ending)
