"""devloop diff"""

from devloop.cli.invocation import Invocation, UsageError
from devloop.cli.once import load_once
from devloop.diagnostics import Diagnostic
from devloop.render.versions.against import compare, other_side


def run(invocation: Invocation) -> int:
    against = invocation.arguments.against
    try:
        other = other_side(against)
    except ValueError:
        fix = "name a version (5.4.3), a deployer (flux@2.1, argocd@2.8) or a binary's path"
        raise UsageError(Diagnostic("usage", f"`{against}` is not a target", help=fix)) from None
    load, outcome = load_once(invocation)
    invocation.report(d for d in outcome.diagnostics if d.severity == "error" or not outcome.config)
    if outcome.config is None:
        return 2
    results = compare(load.sources, other, invocation.report)
    for result in results:
        invocation.result.emit(result)
    if any(result.failed for result in results):
        return 2
    return int(any(result.changes for result in results))
