"""Holding an object back until those of the earlier tiers have been tried."""

import asyncio

from devloop.cluster.apply.order import TIERS, tier
from devloop.manifests.objects import ObjectId
from devloop.process.waiting import woken_within

# A slow object holds the later tiers back no longer than this.
_TIER_PATIENCE = 15.0


class TierQueue:
    """Owns which objects have work that they have not tried yet, tier by tier."""

    def __init__(self) -> None:
        self._untried: list[set[ObjectId]] = [set() for _ in range(TIERS)]
        self._emptied = [asyncio.Event() for _ in range(TIERS)]

    @property
    def is_empty(self) -> bool:
        return not any(self._untried)

    def join(self, key: ObjectId) -> None:
        level = tier(key)
        self._untried[level].add(key)
        self._emptied[level].clear()

    def leave(self, key: ObjectId) -> None:
        level = tier(key)
        self._untried[level].discard(key)
        if not self._untried[level]:
            self._emptied[level].set()

    async def until_turn_of(self, key: ObjectId) -> None:
        for level in range(tier(key)):
            if self._untried[level]:
                await woken_within(self._emptied[level], _TIER_PATIENCE)

    async def until_empty(self) -> None:
        while not self.is_empty:
            busy = next(level for level in range(TIERS) if self._untried[level])
            await self._emptied[busy].wait()
