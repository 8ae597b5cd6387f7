"""What each event leaves in the scrollback."""

import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from devloop.diagnostics import count, listing, relative
from devloop.model import events
from devloop.view.diagnostic_text import diagnostic_lines
from devloop.view.diff_text import diff_lines
from devloop.view.lines import Line, duration

_SOURCE_COLOURS = ("cyan", "magenta", "blue", "green", "yellow", "bright_cyan", "bright_magenta")


def event_lines(event: events.Event, most: int, hint: str = "") -> Iterator[Line]:
    match event:
        case events.Log(text, ""):
            yield [(text, "")]
        case events.Log(text, source):
            yield [(f"{source:>12} │ ", colour_of(source)), (text, "")]
        case events.Reported(diagnostic):
            yield from diagnostic_lines(diagnostic)
            yield []
        case events.Resolved(diagnostic) if diagnostic.severity == "error":
            yield stamped("✓", "green", f"resolved: {diagnostic.message.partition(chr(10))[0]}")
        case events.Rendered(first=True):
            text = f"rendered {count(event.objects, 'object')} in {duration(event.seconds)}"
            yield stamped("✓", "green", f"{text}, watching {count(event.watched, 'file')}")
        case events.Rendered():
            what = (
                f"{count(len(event.changes), 'object')} changed" if event.changes else "no change"
            )
            yield stamped("✓", "green", f"{_after(event.causes)}{what}", event.seconds)
            yield from diff_lines(event.changes, most, hint)
        case events.RenderFailed(causes, has_last_good):
            state = "keeping the last good render" if has_last_good else "waiting for a save"
            yield stamped("✗", "red", f"{_after(causes)}render failed; {state}")
        case events.Compared():
            verdict = (
                f"{count(len(event.changes), 'object')} different" if event.changes else "same"
            )
            sides = f": {event.before} → {event.after}: {'failed' if event.failed else verdict}"
            yield [(event.subject, "bold"), (sides, "")]
            yield from diff_lines(event.changes)
            yield from ([("  known cause: ", "bold"), (cause, "")] for cause in event.causes)


def stamped(sign: str, colour: str, text: str, seconds: float | None = None) -> Line:
    took = f"  {duration(seconds)}" if seconds is not None else ""
    return [(time.strftime("%H:%M:%S "), "dim"), (f"{sign} ", colour), (text, ""), (took, "dim")]


def colour_of(source: str) -> str:
    resource = source.partition("/")[0]
    return _SOURCE_COLOURS[zlib.crc32(resource.encode(errors="replace")) % len(_SOURCE_COLOURS)]


def _after(causes: tuple[Path, ...]) -> str:
    return f"{listing(map(relative, causes), 2)}: " if causes else ""
