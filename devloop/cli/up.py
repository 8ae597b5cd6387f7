"""devloop up"""

import asyncio
from collections.abc import Callable

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.loop.engine import Engine, alongside
from devloop.view.keys import reading_keys
from devloop.view.terminal import TerminalView


def run(invocation: Invocation) -> int:
    return run_until_stopped(_up(invocation))


async def _up(invocation: Invocation) -> int:
    view, quit_pressed = invocation.view, asyncio.Event()
    engine = Engine(invocation.session, view.is_behind)
    actions: dict[str, Callable[[], object]] = {
        "r": engine.render_again,
        "R": engine.recreate,
        "q": quit_pressed.set,
    }
    if isinstance(view, TerminalView):
        actions |= view.actions(engine.trigger)
    with reading_keys(actions):
        await alongside(engine, quit_pressed.wait())
    return 0
