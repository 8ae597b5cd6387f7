"""Blocking commands that another thread can cancel."""

import contextlib
import contextvars
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from devloop.process import groups, slow
from devloop.process.pipes import Conversation

T = TypeVar("T")


class Cancelled(BaseException):
    """The work is outdated. Not an Exception, so that a Devfile's `except` lets it through."""


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: str

    @property
    def ending(self) -> str:
        return f"was killed by signal {-self.code}" if self.code < 0 else f"exited with {self.code}"


class Scope:
    """The commands of one piece of work. Cancelling ends them and refuses new ones."""

    def __init__(self, *, awaited: bool = True) -> None:
        """A slow command is named to the user, unless nobody is waiting for the work."""
        self._awaited = awaited
        self._lock = threading.RLock()
        self._running: set[int] = set()
        self._cancellation: Future[None] = Future()
        self._ending: Future[None] | None = None
        self.cancelled = False
        # Whether `check` has raised, so that the work is already on its way out.
        self.is_unwinding = False

    def cancel(self) -> None:
        with self._lock:
            if self.cancelled:
                return
            self.cancelled = True
            if running := tuple(self._running):
                self._ending = in_thread(lambda: groups.end(*running))
        self._cancellation.set_result(None)

    def on_cancel(self, callback: Callable[[], None]) -> None:
        self._cancellation.add_done_callback(lambda _: callback())

    def check(self) -> None:
        if self.cancelled:
            self.is_unwinding = True
            raise Cancelled

    def sleep(self, seconds: float) -> None:
        self.check()
        wait([self._cancellation], seconds)
        self.check()

    def result_of(self, future: Future[T]) -> T:
        """Stops waiting as soon as this scope is cancelled."""
        if not future.done():
            self.check()
            either: list[Future[Any]] = [future, self._cancellation]
            wait(either, return_when=FIRST_COMPLETED)
            self.check()
        return future.result()

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        timeout: float | None = None,
        on_line: Callable[[str], None] | None = None,
        name: str = "",
    ) -> Finished:
        """Returns when the command exits, whatever it leaves in the background.

        Raises OSError if it cannot start, and TimeoutError (one too) if it overruns.
        `name` is what to call it if it is slow.
        """
        with self._lock:
            self.check()
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            self._running.add(child.pid)
            groups.remember(child.pid)
        try:
            with contextlib.closing(Conversation(child, stdin or b"", on_line)) as conversation:
                self._wait_for_exit(conversation, timeout, name or slow.name_of(argv))
        except BaseException:
            groups.end(child.pid, grace=0.1)
            child.wait()
            raise
        finally:
            with self._lock:
                self._running.discard(child.pid)
                ending = self._ending
            if ending:  # what the command started must not run beside the work that replaces it
                ending.result()
            groups.release(child.pid)
        self.check()
        stderr = conversation.stderr.data.decode(errors="replace")
        return Finished(child.returncode, bytes(conversation.stdout.data), stderr)

    def _wait_for_exit(self, conversation: Conversation, timeout: float | None, name: str) -> None:
        left = timeout
        if self._awaited and (timeout is None or timeout > slow.AFTER):
            if conversation.ends_within(slow.AFTER):
                return
            if not self.cancelled:
                slow.report(name)
            left = None if timeout is None else timeout - slow.AFTER
        if not conversation.ends_within(left):
            raise TimeoutError(f"no answer within {timeout:g} s")


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Run in a daemon thread, so that a Devfile which never ends cannot keep devloop alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.Context().run, args=(run,), daemon=True).start()
    return future
