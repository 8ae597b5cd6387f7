"""devloop up"""

import asyncio
import contextlib
from collections.abc import Callable

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.loop.engine import Engine
from devloop.view.keys import reading_keys
from devloop.view.terminal import TerminalView


def run(invocation: Invocation) -> int:
    return run_until_stopped(_up(invocation))


async def _up(invocation: Invocation) -> int:
    engine, view = Engine(invocation.session), invocation.view
    if not isinstance(view, TerminalView):
        await engine.run()
        return 0
    running = asyncio.ensure_future(engine.run())
    actions: dict[str, Callable[[], object]] = {
        "r": engine.render_again,
        "d": view.show_full_diff,
        "?": view.show_help,
        "h": view.show_help,
        "q": running.cancel,
    }
    with reading_keys(actions):
        try:
            await asyncio.wait([running])
        finally:
            running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await running
    return 0
