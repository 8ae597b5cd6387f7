"""devloop ci"""

from devloop.cli.invocation import Invocation
from devloop.cli.running import run_until_stopped
from devloop.engine.engine import running_engine
from devloop.view.event_text import stamped


def run(invocation: Invocation) -> int:
    async def deploy() -> bool:
        async with running_engine(invocation.session, invocation.store) as engine:
            return await engine.until_ready()

    if not run_until_stopped(deploy()):
        return 1
    invocation.view.print([stamped("✓", "green", "everything is ready")])
    return 0
