"""devloop up"""

import asyncio
from collections.abc import Callable

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.engine import commands
from devloop.engine.engine import running_engine
from devloop.view.consent import ConsentPrompt
from devloop.view.keys import reading_keys
from devloop.view.terminal import TerminalView


def run(invocation: Invocation) -> int:
    return run_until_stopped(_up(invocation))


async def _up(invocation: Invocation) -> int:
    view, store, quit_pressed = invocation.view, invocation.store, asyncio.Event()

    def send(command: commands.Command) -> None:
        if refusal := engine.execute(command).refusal:
            view.print([[(refusal, "dim")]])

    prompt = ConsentPrompt(view, lambda items: send(commands.Confirm(items)))
    actions: dict[str, Callable[[], object]] = {
        "r": lambda: send(commands.Reload()),
        "R": lambda: send(commands.Recreate()),
        "D": lambda: prompt.ask(store.state.withheld),
        "q": quit_pressed.set,
    }
    if isinstance(view, TerminalView):
        actions |= view.actions(lambda name: send(commands.Trigger(name)))

    def on_key(key: str) -> None:
        if prompt.is_open:
            prompt.answer(key)
        elif key in actions:
            actions[key]()

    async with running_engine(invocation.session, store) as engine:
        with reading_keys(on_key):
            await quit_pressed.wait()
    return 0
