"""What all views share: a thread of their own, so that a slow screen stalls nothing."""

import contextlib
import io
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import TextIO

from devloop.engine.store import Store
from devloop.manifests.masking import Text, secrets
from devloop.model.events import Emit, Event, Log
from devloop.view.lines import Line

_BACKLOG = 2000
# After a signal, a reader that has stopped reading is not waited for any longer.
_LAST_FLUSH_WITHIN = 2


class View:
    """Follows a store. It owns its file, and a copy of the state as of the last event shown."""

    def __init__(self, file: TextIO, store: Store) -> None:
        self.file, self.store = file, store
        self._queue: queue.SimpleQueue[Event | Callable[[], None] | None] = queue.SimpleQueue()
        self._is_open = True
        self.state = store.follow(self)
        self._thread = threading.Thread(target=self._drain, daemon=True)
        self._thread.start()

    def show(self, event: Event) -> None:
        raise NotImplementedError

    def write(self, lines: Iterable[Line]) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        self.file.flush()

    def take(self, event: Event) -> None:
        self._queue.put(event)

    def backlog(self) -> Future[None] | None:
        return self._caught_up() if self._queue.qsize() > _BACKLOG and self._is_open else None

    def later(self, action: Callable[[], None]) -> None:
        """Run on the view's thread, in order with the events."""
        self._queue.put(action)

    def print(self, lines: Iterable[Line]) -> None:
        masked = ([(secrets.mask(text, Text.OWN), style) for text, style in line] for line in lines)
        self.later(lambda: self.write(list(masked)))

    def finish(self) -> None:
        """Wait until all has been written, however slow the reader is, as a pager may be."""
        self.close()
        self._thread.join()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.store.unfollow(self)
            self._queue.put(None)
            self._thread.join(_LAST_FLUSH_WITHIN)

    def _caught_up(self) -> Future[None]:
        reached: Future[None] = Future()
        reached.set_running_or_notify_cancel()
        self.later(lambda: reached.set_result(None))
        return reached

    def _drain(self) -> None:
        while True:
            batch = [self._queue.get()]
            batch += [self._queue.get() for _ in range(min(self._queue.qsize(), _BACKLOG))]
            for item in filter(None, batch):
                with self._unless_closed():
                    item() if callable(item) else self._apply(item)
            with self._unless_closed():
                self.flush()
            if None in batch:
                return

    def _apply(self, event: Event) -> None:
        self.state.apply(event)
        self.show(event)

    @contextlib.contextmanager
    def _unless_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError:  # a closed pipe or terminal: carry on unseen
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.file.fileno())


class LogWriter(io.TextIOBase):
    """Stands in for sys.stdout and sys.stderr, so that a Devfile's `print` becomes events."""

    def __init__(self, emit: Emit) -> None:
        self._emit, self._partial = emit, ""

    def write(self, text: str) -> int:
        *lines, self._partial = (self._partial + text).split("\n")
        for line in lines:
            self._emit(Log(line))
        return len(text)

    def fileno(self) -> int:
        return 2

    def close(self) -> None:
        if self._partial:
            self.write("\n")
