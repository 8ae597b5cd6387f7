"""devloop diff"""

from devloop.cli.invocation import Invocation, UsageError
from devloop.cli.once import load_once
from devloop.cli.running import run_until_stopped
from devloop.diagnostics import Diagnostic
from devloop.engine.one_off import diff_with_cluster
from devloop.render.versions.against import compare, other_side


def run(invocation: Invocation) -> int:
    against = invocation.arguments.against
    try:
        other = other_side(against) if against else None
    except ValueError:
        fix = "name a version (5.4.3), a deployer (flux@2.1, argocd@2.8) or a binary's path"
        raise UsageError(Diagnostic("usage", f"`{against}` is not a target", help=fix)) from None
    load, outcome = load_once(invocation)
    if outcome.config is None:
        invocation.report(outcome.diagnostics)
        return 2
    # What the other side would warn of is the very thing that the diff shows.
    invocation.report(
        d for d in outcome.diagnostics if d.code not in ("production-skew", "deprecated-field")
    )
    if other:
        results = compare(load.sources, other, invocation.report)
    else:
        result, problems = run_until_stopped(
            diff_with_cluster(invocation.session, outcome.config, invocation.store.report)
        )
        invocation.report(problems)
        results = [result]
    for result in results:
        invocation.show_result(result)
    if any(result.failed for result in results):
        return 2
    return int(any(result.changes for result in results))
