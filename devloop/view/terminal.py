"""The view for a terminal. With `live`, a status table stays beneath the scrollback."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TextIO

from devloop.engine.store import Store
from devloop.model.events import Event, Log, ResourceStatus
from devloop.view.base import View
from devloop.view.diff_text import diff_lines
from devloop.view.event_text import event_lines, status_line
from devloop.view.lines import Line
from devloop.view.status import StatusTable

if TYPE_CHECKING:
    from devloop.view.screen import Screen

_MOST_DIFF_LINES = 15
_HINTS = {
    "↑↓": "select",
    "t": "trigger",
    "l": "logs",
    "r": "re-render",
    "d": "diff",
    "?": "help",
    "q": "quit",
}
_HELP = {
    "↑ ↓": "select a resource (also k and j); Esc selects none",
    "t": "trigger it: apply pending changes, or else run or restart it again",
    "l": "show only its logs, starting with the latest; again to show all",
    "r": "load and render again, and fetch remote bases afresh",
    "R": "re-create the objects that wait because an immutable field changed",
    "D": "list what is withheld because data would be lost, and ask whether to go ahead",
    "d": "show the last diff in full",
    "q": "quit; what is deployed stays",
}
_LOGS_REPLAYED = 100


class TerminalView(View):
    def __init__(self, file: TextIO, store: Store, live: bool) -> None:
        self._live = live
        self._lines: list[Line] = []
        super().__init__(file, store)

    @functools.cached_property
    def status(self) -> StatusTable:
        return StatusTable(self.state)

    @functools.cached_property
    def _screen(self) -> "Screen":
        """A quiet `devloop render` never pays for importing rich."""
        from devloop.view.screen import Screen

        return Screen(self.file)

    def show(self, event: Event) -> None:
        if isinstance(event, Log) and self.status.hides(event):
            return
        if isinstance(event, ResourceStatus) and not self._live:
            self.write([status_line(event)] if event.state != "updating" else [])
        self.write(event_lines(event, _MOST_DIFF_LINES, "; press d to see them"))

    def write(self, lines: Iterable[Line]) -> None:
        self._lines += lines

    def flush(self) -> None:
        status = self.status
        if not (self._lines or self._live or self.state.downloads or "_screen" in vars(self)):
            return
        lines, self._lines = self._lines, []
        if lines:
            self._screen.print(lines)
        rows, footer = [], []
        if self._live:
            rows, footer = status.rows(self._screen.most_rows), [status.summary(), self._hints()]
        self._screen.draw(self.state.downloads.values(), rows, footer)

    def actions(self, trigger: Callable[[str], None]) -> dict[str, Callable[[], object]]:
        """What the keys do that concern the view."""
        import asyncio

        up, down = (functools.partial(self.status.select, step) for step in (-1, 1))
        on_view_thread: dict[str, Callable[[], None]] = {
            "up": up,
            "k": up,
            "down": down,
            "j": down,
            "escape": self._select_none,
            "l": self._filter_logs,
            "d": self._show_diff,
            "?": self._show_help,
            "h": self._show_help,
        }
        loop = asyncio.get_running_loop()

        def trigger_selected() -> None:
            if self._has_selection():
                loop.call_soon_threadsafe(trigger, self.status.selected)

        on_view_thread["t"] = trigger_selected
        return {key: functools.partial(self.later, act) for key, act in on_view_thread.items()}

    def close(self) -> None:
        self.later(self._leave_the_screen)
        super().close()

    def _leave_the_screen(self) -> None:
        self._live = False
        self.state.downloads.clear()

    def _has_selection(self) -> bool:
        if len(self.state.resources) == 1:
            self.status.select(1)
        if self.status.selected not in self.state.resources:
            self.write([[("select a resource first, with ↑ or ↓", "dim")]])
        return self.status.selected in self.state.resources

    def _select_none(self) -> None:
        self.status.selected, self.status.filtering = "", False

    def _filter_logs(self) -> None:
        self.status.filtering = not self.status.filtering and self._has_selection()
        if self.status.filtering:
            latest = list(self.state.logs.get(self.status.selected, ()))[-_LOGS_REPLAYED:]
            self.write([[(f"── the latest logs of {self.status.selected}", "bold")]])
            self.write(line for log in latest for line in event_lines(log, 0))

    def _show_diff(self) -> None:
        last = self.state.diffs[-1] if self.state.diffs else None
        self.write(diff_lines(last.changes) if last else [[("nothing has changed yet", "dim")]])

    def _show_help(self) -> None:
        self.write([(f"  {key:<5}", "bold"), (text, "")] for key, text in _HELP.items())

    def _hints(self) -> Line:
        hints = list(_HINTS.items())[0 if self.state.resources else 3 :]
        return [
            piece for key, name in hints for piece in ((f"  {key}", "bold"), (f" {name}", "dim"))
        ]
