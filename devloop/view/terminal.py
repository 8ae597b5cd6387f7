"""The view for a terminal. With `live`, a status table stays beneath the scrollback."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from devloop.model.events import Event
from devloop.view.base import View
from devloop.view.diff_text import diff_lines
from devloop.view.event_text import event_lines
from devloop.view.lines import Line
from devloop.view.status import Status

if TYPE_CHECKING:
    from devloop.view.screen import Screen

_MOST_DIFF_LINES = 15
_KEYS = {
    "r": ("re-render", "load and render again, and fetch remote bases afresh"),
    "d": ("diff", "show the last diff in full"),
    "?": ("help", "list the keys"),
    "q": ("quit", "stop; what is deployed stays"),
}


class TerminalView(View):
    def __init__(self, file: TextIO, live: bool) -> None:
        self._live = live
        self._lines: list[Line] = []
        self.status = Status()
        super().__init__(file)

    @cached_property
    def _screen(self) -> "Screen":
        """A quiet `devloop render` never pays for importing rich."""
        from devloop.view.screen import Screen

        return Screen(self.file)

    def show(self, event: Event) -> None:
        self.status.update(event)
        self.write(event_lines(event, _MOST_DIFF_LINES, "; press d to see them"))

    def write(self, lines: Iterable[Line]) -> None:
        self._lines += lines

    def flush(self) -> None:
        status = self.status
        if not (self._lines or self._live or status.downloads or "_screen" in vars(self)):
            return
        lines, self._lines = self._lines, []
        if lines:
            self._screen.print(lines)
        rows, footer = [], []
        if self._live:
            rows, most = status.rows(), self._screen.most_rows
            more: Line = [(f" · {len(rows) - most} more rows", "dim")] if len(rows) > most else []
            rows, footer = rows[:most], [status.summary() + more + _key_hints()]
        self._screen.draw(status.downloads.values(), rows, footer)

    def show_full_diff(self) -> None:
        last = self.status.last_with_changes
        self.print(diff_lines(last.changes) if last else [[("nothing has changed yet", "dim")]])

    def show_help(self) -> None:
        self.print([[(f"  {key}  ", "bold"), (text, "")] for key, (_, text) in _KEYS.items()])

    def close(self) -> None:
        self._live = False
        self.later(self.status.downloads.clear)
        super().close()


def _key_hints() -> Line:
    hints = (((f"  {key}", "bold"), (f" {name}", "dim")) for key, (name, _) in _KEYS.items())
    return [("  ", ""), *(piece for hint in hints for piece in hint)]
