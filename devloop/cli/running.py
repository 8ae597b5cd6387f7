"""Running the loop until it ends or a signal stops it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from devloop.cli.invocation import Interrupted
from devloop.process import shutdown

T = TypeVar("T")


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T:
    """Raises Interrupted if a signal came, whatever the work made of its cancellation."""
    received: list[int] = []
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)

        def stop(number: int) -> None:
            received.append(number)
            loop.call_soon_threadsafe(task.cancel)

        with shutdown.reacting(stop):
            loop.run_until_complete(asyncio.wait([task]))
    if received:
        if not task.cancelled():
            task.result()  # a fault on the way out is still reported
        raise Interrupted(received[0])
    return task.result()
