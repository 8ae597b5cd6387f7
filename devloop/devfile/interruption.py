"""Stopping a Devfile's own code from another thread, whether it is computing or blocked."""

import builtins
import contextlib
import ctypes
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TypeVar

from devloop.devfile.context import Context, is_devloops, is_users
from devloop.diagnostics import Span
from devloop.process import Cancelled, Scope, in_thread, termination

T = TypeVar("T")

_SHUT_RDWR = 2
_plain_sleep, _plain_input = time.sleep, input


class Interruptible:
    """Owns the thread that runs a Devfile's code, for as long as it does.

    Python delivers an exception to another thread only between instructions, and no signal
    breaks a call off the main thread. So each common way to block has its own way to be woken.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._thread: int | None = None

    def run(self, work: Callable[[], T]) -> T:
        time.sleep, builtins.input = self._sleep, self._input  # type: ignore[assignment]
        try:
            try:
                self._thread = threading.get_ident()
                self._context.scope.check()
                return work()
            finally:
                self._leave()
        finally:
            self._leave()  # the interruption may have struck the first one
            time.sleep, builtins.input = _plain_sleep, _plain_input
            if self._context.scope.cancelled:
                self._end_children()

    def interrupt(self, *, again: bool = False) -> None:
        """After the scope is cancelled. Only `again` disturbs a Devfile that is cleaning up."""
        context = self._context
        with self._lock:
            frame = self._frame()
            if self._thread is None or not self._is_the_devfiles(frame):
                return  # devloop's own code notices by itself, where that is safe
            if context.scope.is_unwinding and not again:
                return
            raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
            raise_in_thread(ctypes.c_ulong(self._thread), ctypes.py_object(Cancelled))
            _wake_condition(frame)
        for connection in list(context.sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(_SHUT_RDWR)
        in_thread(self._end_children)

    def place(self) -> Span | None:
        """The line of the user's files that is running now."""
        frame = next((each for each in _outwards(self._frame()) if is_users(each.f_code)), None)
        return self._context.site_of(frame.f_code, frame.f_lasti).span() if frame else None

    def is_in_plain_python(self) -> bool:
        """As opposed to waiting for a command or a render, which is named by itself."""
        frame = self._frame()
        is_asleep = any(each.f_code is Scope.sleep.__code__ for each in _outwards(frame))
        return is_asleep or self._is_the_devfiles(frame)

    def _end_children(self) -> None:
        if self._context.has_marked_children:
            termination.end((), self._context.mark)

    def _frame(self) -> FrameType | None:
        return sys._current_frames().get(self._thread or 0)

    def _leave(self) -> None:
        with self._lock:
            self._thread = None

    def _is_the_devfiles(self, frame: FrameType | None) -> bool:
        """Whether the Devfile has control. A builtin may have called one of its functions."""
        for each in _outwards(frame):
            if is_users(each.f_code):
                return True
            if each.f_code.co_filename == Scope.run.__code__.co_filename:
                return False
            if is_devloops(each.f_code) and self._context.in_builtin:
                return False
        return False

    def _is_the_devfiles_call(self) -> bool:
        """Whether it is the Devfile that called this method's caller."""
        return self._thread == threading.get_ident() and self._is_the_devfiles(sys._getframe(2))

    def _sleep(self, seconds: float, /) -> None:
        if self._is_the_devfiles_call() and seconds > 0:
            self._context.scope.sleep(seconds)
        else:
            _plain_sleep(seconds)

    def _input(self, prompt: object = "", /) -> str:
        if not self._is_the_devfiles_call() or sys.stdin is not sys.__stdin__:
            return _plain_input(prompt)
        import socket

        print(prompt, end="")
        line = b""
        # Like any socket of the Devfile's, an interruption shuts it down.
        alarm, other_end = socket.socketpair()
        with alarm, other_end:
            while not line.endswith(b"\n"):
                select.select([0, alarm.fileno()], [], [])
                self._context.scope.check()
                if not (byte := os.read(0, 1)):
                    break
                line += byte
        if not line:
            raise EOFError("EOF when reading a line")
        return os.fsdecode(line).removesuffix("\n")


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _wake_condition(frame: FrameType | None) -> None:
    """Events, queues and futures all wait on a Condition, which sleeps on a lock of its own."""
    if frame and frame.f_code is threading.Condition.wait.__code__:
        with contextlib.suppress(KeyError, RuntimeError):
            frame.f_locals["waiter"].release()
