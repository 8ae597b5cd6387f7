"""What all views share: masking, and a thread of their own, so that a slow screen stalls nothing."""

import contextlib
import io
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TextIO

from devloop.manifests.masking import secrets
from devloop.model.events import Event, Log, Reported, Resolved, ResourceStatus
from devloop.view.lines import Line, without_escapes

_BACKLOG = 2000
_FLUSH_TIMEOUT = 5


class View:
    def __init__(self, file: TextIO) -> None:
        self.file = file
        self._queue: queue.SimpleQueue[Event | Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def show(self, event: Event) -> None:
        raise NotImplementedError

    def write(self, lines: Iterable[Line]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        self.file.flush()

    def emit(self, event: Event) -> None:
        """From any thread. A worker thread waits for the screen; the loop's asks `is_behind`."""
        self._queue.put(event)
        while self.is_behind() and threading.current_thread() is not threading.main_thread():
            time.sleep(0.01)

    def later(self, action: Callable[[], None]) -> None:
        """Run on the view's thread, in order with the events."""
        self._queue.put(action)

    def print(self, lines: Iterable[Line]) -> None:
        self.later(lambda: self.write(lines))

    def is_behind(self) -> bool:
        return self._queue.qsize() > _BACKLOG and self._thread.is_alive()

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join(_FLUSH_TIMEOUT)

    def _drain(self) -> None:
        while True:
            batch = [self._queue.get()]
            batch += [self._queue.get() for _ in range(min(self._queue.qsize(), _BACKLOG))]
            try:
                for item in filter(None, batch):
                    item() if callable(item) else self.show(_masked(item))
                self.flush()
            except OSError:  # a closed pipe or terminal: carry on unseen
                with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self.file.fileno())
            if None in batch:
                return


def _masked(event: Event) -> Event:
    if isinstance(event, Log):
        text = without_escapes(event.text)
        return Log(secrets.mask(text) if secrets.in_logs else text, event.source)
    if isinstance(event, Reported | Resolved):
        return replace(event, diagnostic=secrets.mask_diagnostic(event.diagnostic))
    if isinstance(event, ResourceStatus):
        return replace(event, detail=secrets.mask(event.detail))
    return event


class LogWriter(io.TextIOBase):
    """Stands in for sys.stdout and sys.stderr, so that a Devfile's `print` becomes events."""

    def __init__(self, view: View) -> None:
        self._view, self._partial = view, ""

    def write(self, text: str) -> int:
        *lines, self._partial = (self._partial + text).split("\n")
        for line in lines:
            self._view.emit(Log(line))
        return len(text)

    def fileno(self) -> int:
        return 2

    def close(self) -> None:
        if self._partial:
            self.write("\n")
