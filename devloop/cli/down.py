"""devloop down"""

from devloop.cli.invocation import Invocation
from devloop.cli.once import load_once
from devloop.cli.running import run_until_stopped
from devloop.engine.teardown import take_down


def run(invocation: Invocation) -> int:
    _, outcome = load_once(invocation)
    if outcome.config is None:
        invocation.report(outcome.diagnostics)
        return 1
    problems = run_until_stopped(
        take_down(invocation.session, outcome.config, invocation.store.report)
    )
    invocation.report(problems)
    return int(any(problem.severity == "error" for problem in problems))
