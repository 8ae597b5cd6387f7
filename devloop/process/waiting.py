"""Waiting on the event loop.

`asyncio.wait_for` is not used anywhere: on Python 3.11 it can swallow a cancellation.
"""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TypeVar

from devloop.process.scope import in_thread

T = TypeVar("T")


async def woken_within(event: asyncio.Event, seconds: float | None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def off_loop(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, work that is still running does not hold up the exit."""
    return await asyncio.wrap_future(in_thread(work))
