"""devloop up"""

import asyncio
from collections.abc import Callable

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.loop.engine import Engine, alongside
from devloop.view.consent import ConsentPrompt
from devloop.view.keys import reading_keys
from devloop.view.terminal import TerminalView


def run(invocation: Invocation) -> int:
    return run_until_stopped(_up(invocation))


async def _up(invocation: Invocation) -> int:
    view, quit_pressed = invocation.view, asyncio.Event()
    engine = Engine(invocation.session, view.is_behind)
    prompt = ConsentPrompt(view, engine.confirm)
    actions: dict[str, Callable[[], object]] = {
        "r": engine.render_again,
        "R": engine.recreate,
        "D": lambda: prompt.ask(engine.withheld),
        "q": quit_pressed.set,
    }
    if isinstance(view, TerminalView):
        actions |= view.actions(engine.trigger)

    def on_key(key: str) -> None:
        if prompt.is_open:
            prompt.answer(key)
        elif key in actions:
            actions[key]()

    with reading_keys(on_key):
        await alongside(engine, quit_pressed.wait())
    return 0
