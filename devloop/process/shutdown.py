"""A stop signal always ends devloop: in order if that is quick, and by force if not."""

import atexit
import contextlib
import os
import queue
import signal
import termios
import time
from collections.abc import Callable, Iterator
from types import FrameType

from devloop.process import groups, reaper
from devloop.process.scope import in_thread

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_ORDERLY_WITHIN = 5.0
_FORCED_WITHIN = 1.0
_SHOW_CURSOR = b"\x1b[?25h"

# Its `put` is safe in a signal handler.
_received: queue.SimpleQueue[int] = queue.SimpleQueue()
_reactions: list[Callable[[int], None]] = []


def install() -> None:
    """Once, on the main thread, before any child starts."""
    atexit.register(_last_of_all)
    reaper.start()
    restore_terminal = _terminal_restorer()
    in_thread(lambda: _enforce(restore_terminal))
    for number in STOP_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, _on_signal)


@contextlib.contextmanager
def reacting(stop: Callable[[int], None]) -> Iterator[None]:
    """Meanwhile `stop` begins the orderly way out. It runs as a signal handler, at most once."""
    _reactions.append(stop)
    try:
        yield
    finally:
        if stop in _reactions:
            _reactions.remove(stop)


def _on_signal(number: int, frame: FrameType | None) -> None:
    _received.put(number)
    if _reactions:
        innermost = _reactions[-1]
        _reactions.clear()
        innermost(number)


def _enforce(restore_terminal: Callable[[], None]) -> None:
    first = _received.get()
    deadline = time.monotonic() + _ORDERLY_WITHIN
    # Only Ctrl-C shows impatience: a closing terminal and `timeout` send their signals twice.
    with contextlib.suppress(queue.Empty):
        while _received.get(timeout=max(deadline - time.monotonic(), 0)) != signal.SIGINT:
            pass

    def clean_up() -> None:
        groups.end_all(grace=0)
        restore_terminal()
        atexit._run_exitfuncs()

    try:
        in_thread(clean_up).result(_FORCED_WITHIN)
    finally:
        os._exit(128 + first)  # the reaper does whatever is left


def _terminal_restorer() -> Callable[[], None]:
    try:
        modes = termios.tcgetattr(0)
    except termios.error:
        return lambda: None

    def restore() -> None:
        with contextlib.suppress(OSError, termios.error):
            if termios.tcgetattr(0) != modes:
                termios.tcsetattr(0, termios.TCSANOW, modes)
                os.write(0, _SHOW_CURSOR)

    return restore


def _last_of_all() -> None:
    groups.end_all(grace=0)  # a worker thread may have started one more
    reaper.dismiss()
    # Python is about to drop our handlers, and a late signal must not change the exit code.
    with contextlib.suppress(ValueError):  # off the main thread, when forced
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
