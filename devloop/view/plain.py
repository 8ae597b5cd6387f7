"""Plain lines, for pipes, CI and `--stream`."""

from collections.abc import Iterable
from typing import TextIO

from devloop.engine.store import Store
from devloop.model.events import Downloading, Event, ResourceStatus
from devloop.view.base import View
from devloop.view.event_text import event_lines, stamped, status_line
from devloop.view.lines import Line, plain

_MOST_DIFF_LINES = 200


class PlainView(View):
    def __init__(self, file: TextIO, store: Store) -> None:
        self._downloads: set[str] = set()
        super().__init__(file, store)

    def show(self, event: Event) -> None:
        if isinstance(event, ResourceStatus):
            if event.state not in ("updating", "waiting") or event.waiting_for:
                self.write([status_line(event)])
        elif not isinstance(event, Downloading):
            self.write(event_lines(event, _MOST_DIFF_LINES))
        elif event.finished:
            self._downloads.discard(event.name)
        elif event.name not in self._downloads:
            self._downloads.add(event.name)
            self.write([stamped("↓", "", f"fetching {event.name}")])

    def write(self, lines: Iterable[Line]) -> None:
        self.file.writelines(plain(line) + "\n" for line in lines)
