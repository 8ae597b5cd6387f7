"""A child's output ends when it exits, even if something that it started still holds the pipes."""

import contextlib
import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable
from typing import IO

# As much as a pipe can hold, so that one read empties it.
_CAPACITY = 2**20
_CHUNK = 2**16


def take_rest(descriptor: int) -> bytes:
    """What a child that has exited left in its pipe. The caller may then close it."""
    os.set_blocking(descriptor, False)
    rest = b""
    with contextlib.suppress(BlockingIOError):
        rest = os.read(descriptor, _CAPACITY)
        if not os.read(descriptor, 1):
            return rest
    # A writer is left, and would die of SIGPIPE without a reader.
    threading.Thread(target=_discard, args=(os.dup(descriptor),), daemon=True).start()
    return rest


def _discard(descriptor: int) -> None:
    os.set_blocking(descriptor, True)
    while os.read(descriptor, _CHUNK):
        pass
    os.close(descriptor)


class Output:
    """Collects one stream, and hands each whole line to `on_line`."""

    def __init__(self, on_line: Callable[[str], None] | None) -> None:
        self.data = bytearray()
        self._on_line = on_line
        self._shown = 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        if b"\n" in chunk:
            self._show_until(self.data.rfind(b"\n") + 1)

    def finish(self, rest: bytes) -> None:
        self.data += rest
        self._show_until(len(self.data))

    def _show_until(self, end: int) -> None:
        if self._on_line and end > self._shown:
            for line in self.data[self._shown : end].removesuffix(b"\n").split(b"\n"):
                self._on_line(line.decode(errors="replace").rstrip("\r"))
            self._shown = end


class Conversation:
    """Owns the pipes of a blocking child: feeds its input and collects its output."""

    def __init__(
        self, child: subprocess.Popen[bytes], stdin: bytes, on_line: Callable[[str], None] | None
    ) -> None:
        assert child.stdout and child.stderr
        self.stdout, self.stderr = Output(on_line), Output(on_line)
        self._outputs = {child.stdout: self.stdout, child.stderr: self.stderr}
        self._stdin, self._unsent = child.stdin, memoryview(stdin)
        self._exited, exiting = os.pipe()
        self._selector = selectors.PollSelector()
        self._selector.register(self._exited, selectors.EVENT_READ)
        for pipe in self._outputs:
            self._selector.register(pipe, selectors.EVENT_READ, pipe)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
            self._selector.register(child.stdin, selectors.EVENT_WRITE, child.stdin)

        def announce_exit() -> None:
            child.wait()
            os.close(exiting)

        threading.Thread(target=announce_exit, daemon=True).start()

    def ends_within(self, seconds: float | None) -> bool:
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            left = None if deadline is None else deadline - time.monotonic()
            for key, _ in self._selector.select(left):
                if key.fd == self._exited:
                    for pipe, output in self._outputs.items():
                        output.finish(take_rest(pipe.fileno()))
                    return True
                if self._stdin and key.data is self._stdin:
                    self._feed(self._stdin)
                elif chunk := os.read(key.fd, _CHUNK):
                    self._outputs[key.data].add(chunk)
                else:
                    self._selector.unregister(key.fd)
            if left is not None and left <= 0:
                return False

    def close(self) -> None:
        os.close(self._exited)
        for pipe in filter(None, (self._stdin, *self._outputs)):
            pipe.close()

    def _feed(self, pipe: IO[bytes]) -> None:
        try:
            self._unsent = self._unsent[os.write(pipe.fileno(), self._unsent) :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._selector.unregister(pipe)
            pipe.close()
