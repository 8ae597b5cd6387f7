"""Scrollback above and a live area beneath, on rich."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from devloop.model.events import Downloading
from devloop.view.lines import Line, visible


class Screen:
    def __init__(self, file: TextIO) -> None:
        self._console = Console(file=file, markup=False, highlight=False, emoji=False)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    @property
    def most_rows(self) -> int:
        return max(self._console.height // 2 - 3, 3)

    def print(self, lines: Sequence[Line]) -> None:
        pieces = (piece for line in lines for piece in (*_segments(line), Segment.line()))
        # Uncropped, so that the terminal wraps and a path can still be copied whole.
        self._console.print(Segments(pieces), crop=False, soft_wrap=True)

    def draw(
        self,
        downloads: Iterable[Downloading],
        rows: Sequence[Sequence[Line]],
        footer: Sequence[Line],
    ) -> None:
        # Lines are not padded to the edge, or narrowing the window would wrap them and leave debris.
        parts: list[RenderableType] = [_text([("─" * 40, "dim")])] if footer else []
        cells = [list(map(_text, row)) for row in rows]
        widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
        for row in cells:
            for cell, width in zip(row[:-1], widths, strict=False):
                cell.pad_right(width - cell.cell_len)
            parts.append(Text("  ", no_wrap=True, overflow="ellipsis").join(row))
        parts += [*map(_progress, downloads), *map(_text, footer)]
        if not parts:
            self.close()
            return
        self._live.update(Group(*parts))
        self._live.start()
        self._live.refresh()

    def close(self) -> None:
        self._live.stop()


def _segments(line: Line) -> list[Segment]:
    return [Segment(visible(text), Style.parse(style) if style else None) for text, style in line]


def _text(line: Line) -> Text:
    pieces = ((visible(text), style) for text, style in line)
    return Text.assemble(*pieces, no_wrap=True, overflow="ellipsis")


def _progress(download: Downloading) -> Table:
    done = f"{download.received / 1e6:.1f} MB" if download.received else ""
    bar = ProgressBar(download.total, download.received, width=30)
    row = Table.grid(padding=(0, 2))
    row.add_row(_text([(f"↓ fetching {download.name}", "cyan")]), bar, done)
    return row
