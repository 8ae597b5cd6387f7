"""Single keys from the terminal."""

import asyncio
import contextlib
import os
import re
import signal
import termios
import tty
from collections.abc import Callable, Iterator

_STDIN = 0
_KEY = re.compile(r"\x1b[\[O][0-9;]*.|.", re.DOTALL)
_NAMES = {"\x1b[A": "up", "\x1bOA": "up", "\x1b[B": "down", "\x1bOB": "down", "\x1b": "escape"}


@contextlib.contextmanager
def reading_keys(on_key: Callable[[str], None]) -> Iterator[None]:
    if not os.isatty(_STDIN) or not _in_foreground():
        yield
        return
    loop, saved = asyncio.get_running_loop(), termios.tcgetattr(_STDIN)

    def read() -> None:
        with contextlib.suppress(OSError):
            if typed := os.read(_STDIN, 1024).decode(errors="ignore"):
                for key in _KEY.findall(typed):
                    on_key(_NAMES.get(key, key))
                return
        loop.remove_reader(_STDIN)

    def take_over() -> None:
        if _in_foreground():
            tty.setcbreak(_STDIN)

    take_over()
    loop.add_reader(_STDIN, read)
    # The shell resets the terminal on Ctrl-Z.
    loop.add_signal_handler(signal.SIGCONT, take_over)
    try:
        yield
    finally:
        loop.remove_reader(_STDIN)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, saved)


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:  # a terminal that is not our controlling one has no job control
        return True
