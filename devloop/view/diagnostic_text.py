"""A diagnostic, laid out with its source excerpts."""

import unicodedata
from collections.abc import Iterator

from devloop.diagnostics import Diagnostic, Span, listing, relative
from devloop.view.lines import Line, visible

COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_FRAME = "blue"
_MOST_EXCERPTS = 4
_WIDEST_EXCERPT = 120


def place(span: Span) -> str:
    return f"{relative(span.path)}:{span.line}:{span.column}"


def diagnostic_lines(diagnostic: Diagnostic) -> Iterator[Line]:
    colour = COLOURS[diagnostic.severity]
    first, *rest = diagnostic.message.split("\n")
    yield [(f"{diagnostic.severity}[{diagnostic.code}]", f"bold {colour}"), (f": {first}", "bold")]
    yield from ([(f"  {line}", "bold")] for line in rest)

    spans = diagnostic.spans
    # Unlabelled places after the first are more of the same, and a list of them is enough.
    shown = [span for index, span in enumerate(spans) if span.label or not index][:_MOST_EXCERPTS]
    margin = " " * len(str(max((span.line for span in shown), default=1)))
    for index, span in enumerate(shown):
        yield from _excerpt(span, margin, _FRAME if index else colour)
    notes = list(diagnostic.notes)
    if others := [place(span) for span in spans if span not in shown]:
        notes.append(f"also at {listing(others, 6)}")
    for note in notes:
        yield [(f"{margin} = ", _FRAME), (note, "")]
    yield [(f"{margin} = ", _FRAME), ("help: ", "bold"), (diagnostic.help, "")]


def _excerpt(span: Span, margin: str, colour: str) -> Iterator[Line]:
    yield [(f"{margin} ┌─ ", _FRAME), (place(span), "")]
    text = span.text.rstrip()
    if not text:
        return
    start = min(span.column - 1, len(text))
    if not span.width:
        start = max(start, len(text) - len(text.lstrip(" ")))
    end = start + span.width if span.width else len(text)
    before, marked, after = (
        visible(part.replace("\t", "→   ")) for part in (text[:start], text[start:end], text[end:])
    )
    if len(before) > _WIDEST_EXCERPT * 2 // 3:
        before = "…" + before[-_WIDEST_EXCERPT // 3 :]
    line = before + marked + after
    if len(line) > _WIDEST_EXCERPT:
        line, marked = line[:_WIDEST_EXCERPT] + "…", marked[: _WIDEST_EXCERPT - len(before)]
    yield [(f"{span.line:>{len(margin)}} │ ", _FRAME), (line, "")]
    carets = " " * _cells(before) + "^" * max(_cells(marked), 1)
    yield [(f"{margin} │ ", _FRAME), (f"{carets} {span.label}".rstrip(), f"bold {colour}")]


def _cells(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
