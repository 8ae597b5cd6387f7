"""The one error boundary: the user's problem exits 1, our bug 3, and a signal 128 plus its number."""

import importlib
import signal
import sys
from argparse import Namespace

from devloop.cli.invocation import Interrupted, Invocation, UsageError
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.masking import secrets
from devloop.model.events import Log
from devloop.process import groups, shutdown, slow
from devloop.process.files import cache_folder, store_if_possible
from devloop.version import __version__


def run(arguments: Namespace) -> int:
    sys.setswitchinterval(0.001)
    sys.setrecursionlimit(5000)
    invocation = Invocation(arguments)
    shutdown.install()
    slow.report_to(lambda text: invocation.store.publish(Log(text, "devloop")))
    try:
        code = _run_command(invocation)
    finally:
        groups.end_all()
        invocation.close()
    if invocation.report_lost_output() and code in (0, 1):
        return _failure_code(invocation)
    return code


def _run_command(invocation: Invocation) -> int:
    arguments = invocation.arguments
    try:
        with shutdown.reacting(_interrupt):
            try:
                command = importlib.import_module(f"devloop.cli.{arguments.command}")
                code: int = command.run(invocation)
                invocation.save_caches()
            except Problem as problem:
                invocation.fail(problem.diagnostic)
                code = 2 if isinstance(problem, UsageError) else _failure_code(invocation)
            invocation.finish_output()
        return code
    except Interrupted as interrupted:
        return 128 + interrupted.number
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        if error is invocation.stdout.failure:
            return _failure_code(invocation)
        invocation.fail(_our_bug(error))
        return 3


def _failure_code(invocation: Invocation) -> int:
    """For `diff`, 1 says that there are differences."""
    return 2 if invocation.arguments.command == "diff" else 1


def _interrupt(number: int) -> None:
    raise Interrupted(number)


def _our_bug(error: Exception) -> Diagnostic:
    import traceback

    log = cache_folder("last-crash.log")
    trace = "".join(traceback.format_exception(error))
    report = f"devloop {__version__}, Python {sys.version}, {sys.platform}\n{trace}"
    store_if_possible(log, secrets.mask(report).encode(errors="replace"))
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    message = f"devloop has a bug: {type(error).__name__}: {secrets.clip(str(error))}"
    return Diagnostic("internal-error", message, help=f"please report it, with {log}")
