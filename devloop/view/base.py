"""What all views share: masking, and a thread of their own, so that a slow screen stalls nothing."""

import contextlib
import io
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable
from typing import TextIO

from devloop.manifests.masking import Text, secrets
from devloop.model.events import Event, Log
from devloop.view.lines import Line
from devloop.view.masker import EventMasker

_BACKLOG = 2000
_FLUSH_TIMEOUT = 5


class View:
    def __init__(self, file: TextIO) -> None:
        self.file = file
        self._masker = EventMasker()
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
        masked = ([(secrets.mask(text, Text.OWN), style) for text, style in line] for line in lines)
        self.later(lambda: self.write(list(masked)))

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
                    item() if callable(item) else self.show(self._masker.mask(item))
                self.flush()
            except OSError:  # a closed pipe or terminal: carry on unseen
                with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                    os.dup2(nowhere.fileno(), self.file.fileno())
            if None in batch:
                return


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
