"""One load at a time, since all of them share os.environ, sys.path and sys.modules."""

import contextlib
import threading
import time
from collections.abc import Iterator

from devloop.devfile.context import Context
from devloop.devfile.interruption import Interruptible
from devloop.diagnostics import Diagnostic

# A Devfile may have caught the interruption, as a bare `except` does.
_INTERRUPT_EVERY = 1.0
_MENTION_AFTER = 3.0


class Turn:
    """One load's claim on the interpreter."""

    _changed = threading.Condition()
    _holder: "Turn | None" = None

    def __init__(self, context: Context, devfile: Interruptible) -> None:
        self._context, self._devfile = context, devfile
        context.scope.on_cancel(self._wake_waiters)

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        """Raises Cancelled if the load is cancelled before its turn comes."""
        self._wait_and_take()
        try:
            yield
        finally:
            Turn._holder = None
            self._wake_waiters()

    def _wait_and_take(self) -> None:
        report, mention_at = self._context.session.report, time.monotonic() + _MENTION_AFTER
        try:
            while holder := self._take_within(_INTERRUPT_EVERY):
                if not holder._context.scope.cancelled:
                    continue
                holder._devfile.interrupt(again=True)
                if time.monotonic() >= mention_at:
                    report(self, [holder._explain_wait()])
        finally:
            report(self, [])

    def _take_within(self, seconds: float) -> "Turn | None":
        """None if the turn is now ours, else its holder."""
        scope = self._context.scope
        with Turn._changed:
            Turn._changed.wait_for(lambda: Turn._holder is None or scope.cancelled, seconds)
            scope.check()
            if (holder := Turn._holder) is None:
                Turn._holder = self
            return holder

    def _explain_wait(self) -> Diagnostic:
        return Diagnostic(
            "load-waiting",
            "waiting for the previous load, which is in a call that cannot be interrupted",
            self._devfile.place(),
            help="give the call a timeout, or run it with local(); restart devloop if it never ends",
        )

    @staticmethod
    def _wake_waiters() -> None:
        with Turn._changed:
            Turn._changed.notify_all()
