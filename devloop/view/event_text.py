"""What each event leaves in the scrollback."""

import itertools
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from devloop.diagnostics import count, listing, relative
from devloop.manifests.objects import ObjectId
from devloop.model import events
from devloop.view.diagnostic_text import diagnostic_lines
from devloop.view.diff_text import diff_lines
from devloop.view.lines import Line, duration

# Most urgent first.
MARKS = {
    "failed": ("✗", "red"),
    "building": ("●", "yellow"),
    "updating": ("●", "yellow"),
    "starting": ("●", "yellow"),
    "waiting": ("○", "dim"),
    "ready": ("✓", "green"),
    "idle": ("○", "dim"),
    "removed": ("-", "dim"),
}
_MOST_NAMED = 3
_SOURCE_COLOURS = ("cyan", "magenta", "blue", "green", "yellow", "bright_cyan", "bright_magenta")


def event_lines(event: events.Event, most: int, hint: str = "") -> Iterator[Line]:
    match event:
        case events.Log(text, ""):
            yield [(text, "")]
        case events.Log(text, source):
            yield [(f"{source:>14} │ ", colour_of(source)), (text, "")]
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
        case events.Connected(context, namespace):
            yield stamped("→", "cyan", f"using context {context}, default namespace {namespace}")
        case events.Deployed(actions):
            yield from _deployed(actions)
        case events.Compared():
            verdict = (
                f"{count(len(event.changes), 'object')} different" if event.changes else "same"
            )
            sides = f": {event.before} → {event.after}: {'failed' if event.failed else verdict}"
            yield [(event.subject, "bold"), (sides, "")]
            yield from diff_lines(event.changes)
            yield from ([("  known cause: ", "bold"), (cause, "")] for cause in event.causes)


def status_line(status: events.ResourceStatus) -> Line:
    detail = "changes wait for a trigger" if status.pending else status.detail
    links = [link.url for link in status.links if status.state == "ready"]
    text = "  ".join(filter(None, [f"{status.name}: {status.state}", detail, *links]))
    return stamped(*MARKS[status.state], text)


def _deployed(actions: tuple[events.Action, ...]) -> Iterator[Line]:
    groups: dict[tuple[str, str], list[ObjectId]] = {}
    for action in actions:
        groups.setdefault((action.verb, action.reason), []).append(action.id)
    for (verb, reason), keys in groups.items():
        few = len(keys) <= _MOST_NAMED
        what = listing(f"{k.kind} {k.name}" for k in keys) if few else count(len(keys), "object")
        yield stamped("→", "cyan", f"{verb} {what}" + (reason and f": {reason}"))
        if not few and verb not in ("created", "updated"):  # what is gone is named in full
            for kind, same in itertools.groupby(
                sorted(keys, key=lambda k: k[1:]), lambda k: k.kind
            ):
                yield [(f"  {kind}  ", "bold"), (", ".join(key.name for key in same), "")]
    if not actions:
        yield stamped("→", "cyan", "nothing was deleted")


def stamped(sign: str, colour: str, text: str, seconds: float | None = None) -> Line:
    took = f"  {duration(seconds)}" if seconds is not None else ""
    return [(time.strftime("%H:%M:%S "), "dim"), (f"{sign} ", colour), (text, ""), (took, "dim")]


def colour_of(source: str) -> str:
    resource = source.partition("/")[0]
    return _SOURCE_COLOURS[zlib.crc32(resource.encode(errors="replace")) % len(_SOURCE_COLOURS)]


def _after(causes: tuple[Path, ...]) -> str:
    return f"{listing(map(relative, causes), 2)}: " if causes else ""
