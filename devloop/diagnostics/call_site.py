"""Places in Python source: a call, and each of its arguments."""

import ast
import itertools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import CodeType

from devloop.diagnostics.diagnostic import Span


@dataclass(frozen=True)
class CallSite:
    """The instruction at `offset` in `code`, which was compiled from `source`."""

    code: CodeType
    offset: int
    source: str

    @cached_property
    def _position(self) -> tuple[int | None, ...]:
        return next(itertools.islice(self.code.co_positions(), max(self.offset, 0) // 2, None))

    def span(self) -> Span:
        return self._span(*self._position)

    def argument(self, name: str, position: int | None = None) -> Span:
        """The argument if it is written out in the call, else the call."""
        call = self._call
        given: list[ast.keyword | ast.expr] = []
        if call:
            given += [keyword for keyword in call.keywords if keyword.arg == name]
            given += call.args[position : position + 1] if position is not None else []
        return self._span(*_position_of(given[0])) if given else self.span()

    @cached_property
    def _call(self) -> ast.Call | None:
        try:
            nodes = ast.walk(ast.parse(self.source))
        except (SyntaxError, ValueError):
            return None
        calls = (node for node in nodes if isinstance(node, ast.Call))
        return next((call for call in calls if _position_of(call) == self._position), None)

    def _span(self, *position: int | None) -> Span:
        line, last_line, start, end = position
        span = Span(Path(self.code.co_filename), line or 1, source=self.source)
        if start is None or end is None:
            return span

        def characters(offset: int) -> int:
            return len(span.text.encode()[:offset].decode(errors="ignore"))

        width = characters(end) - characters(start) if last_line == line else 0
        return Span(span.path, span.line, characters(start) + 1, width, source=self.source)


def _position_of(node: ast.keyword | ast.expr) -> tuple[int | None, ...]:
    return (node.lineno, node.end_lineno, node.col_offset, node.end_col_offset)
