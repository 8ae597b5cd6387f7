"""devloop render"""

import gc

from devloop.cli.invocation import Invocation
from devloop.cli.once import load_once
from devloop.devfile.output_file import write_output
from devloop.manifests.objects import join


def run(invocation: Invocation) -> int:
    load, outcome = load_once(invocation)
    invocation.report(outcome.diagnostics)
    if outcome.config is None:
        return 1
    if output := invocation.session.settings.output:
        write_output(output, load, outcome.config)
    else:
        invocation.view.finish()  # on one terminal, the diagnostics come first
        invocation.stdout.write(join(outcome.config.manifests))
        invocation.stdout.flush()
    gc.freeze()  # exit need not search all the parsed objects for cycles
    return 0
