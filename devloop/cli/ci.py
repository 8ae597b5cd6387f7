"""devloop ci"""

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.loop.engine import Engine, alongside
from devloop.view.event_text import stamped


def run(invocation: Invocation) -> int:
    async def deploy() -> bool:
        engine = Engine(invocation.session, invocation.view.is_behind)
        return await alongside(engine, engine.until_ready())

    if not run_until_stopped(deploy()):
        return 1
    invocation.view.print([stamped("✓", "green", "everything is ready")])
    return 0
