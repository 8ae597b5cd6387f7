"""Running the loop until it ends or a signal stops it."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from devloop.cli.boundary import STOP_SIGNALS
from devloop.cli.invocation import Interrupted
from devloop.process import groups

T = TypeVar("T")


def run_until_stopped(work: Coroutine[Any, Any, T]) -> T:
    received: list[int] = []

    async def guarded() -> T:
        task = asyncio.ensure_future(work)

        def stop(number: int) -> None:
            received.append(number)
            task.cancel()

        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        return await task

    groups.guard_against_kill()
    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise Interrupted(received[0]) from None
