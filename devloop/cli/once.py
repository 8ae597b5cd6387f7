"""Loading the Devfile a single time."""

from devloop.cli.invocation import Invocation
from devloop.devfile.load import Load, Outcome
from devloop.process import in_thread


def load_once(invocation: Invocation) -> tuple[Load, Outcome]:
    load = Load(invocation.session)
    try:
        # In a thread, so that a Devfile's `except` cannot swallow Ctrl-C.
        return load, in_thread(load.outcome).result()
    except BaseException:
        load.cancel()
        raise
