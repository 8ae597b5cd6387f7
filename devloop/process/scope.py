"""Blocking commands that another thread can cancel."""

import contextlib
import contextvars
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from devloop.process import groups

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

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[int] = set()
        self.cancelled = False

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            running = tuple(self._running)
        if running:
            in_thread(lambda: groups.end(*running))

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        timeout: float | None = None,
        on_line: Callable[[str], None] | None = None,
    ) -> Finished:
        """Raises OSError if the command cannot start, and TimeoutError (one too) if it overruns."""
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
            if on_line:
                stdout, stderr = _echoing(child, stdin, on_line)
            else:
                stdout, stderr = child.communicate(stdin, timeout)
        except BaseException as error:
            groups.end(child.pid, grace=0.1)
            child.wait()
            if isinstance(error, subprocess.TimeoutExpired):
                raise TimeoutError(f"no answer within {timeout:g} s") from None
            raise
        finally:
            with self._lock:
                self._running.discard(child.pid)
            groups.release(child.pid)
        self.check()
        return Finished(child.returncode, stdout, stderr.decode(errors="replace"))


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


def _echoing(
    child: subprocess.Popen[bytes], stdin: bytes | None, on_line: Callable[[str], None]
) -> tuple[bytes, bytes]:
    def drain(pipe: IO[bytes] | None) -> bytes:
        assert pipe
        lines = []
        with pipe:
            for line in pipe:
                lines.append(line)
                on_line(line.decode(errors="replace").rstrip("\r\n"))
        return b"".join(lines)

    stdout = in_thread(lambda: drain(child.stdout))
    stderr = in_thread(lambda: drain(child.stderr))
    if child.stdin:
        with contextlib.suppress(BrokenPipeError), child.stdin:
            child.stdin.write(stdin or b"")
    child.wait()
    return stdout.result(), stderr.result()
