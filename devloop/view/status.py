"""What the live area shows, kept from the events."""

from dataclasses import dataclass, field

from devloop.diagnostics import count
from devloop.model import events
from devloop.view.diagnostic_text import COLOURS
from devloop.view.event_text import MARKS, colour_of
from devloop.view.lines import Line


@dataclass
class Status:
    downloads: dict[str, events.Downloading] = field(default_factory=dict)
    standing: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COLOURS, 0))
    resources: dict[str, events.ResourceStatus] = field(default_factory=dict)
    last: events.Rendered | None = None
    last_with_changes: events.Rendered | None = None
    rendering: bool = False
    failed: bool = False
    context: str = ""
    selected: str = ""
    # Whether only the selected resource's logs are shown.
    filtering: bool = False

    def update(self, event: events.Event) -> None:
        match event:
            case events.Downloading(finished=True):
                self.downloads.pop(event.name, None)
            case events.Downloading():
                self.downloads[event.name] = event
            case events.Reported(diagnostic):
                self.standing[diagnostic.severity] += 1
            case events.Resolved(diagnostic):
                self.standing[diagnostic.severity] -= 1
            case events.Rendering():
                self.rendering = True
            case events.RenderFailed():
                self.rendering, self.failed = False, True
            case events.Rendered():
                self.rendering, self.failed, self.last = False, False, event
                self.last_with_changes = event if event.changes else self.last_with_changes
            case events.Connected():
                self.context = event.context
            case events.ResourceStatus(state="removed"):
                self.resources.pop(event.name, None)
            case events.ResourceStatus():
                self.resources[event.name] = event

    @property
    def names(self) -> list[str]:
        return sorted(self.resources, key=lambda name: self.resources[name].labels[:1] or ("~",))

    def select(self, step: int) -> None:
        if names := self.names:
            index = names.index(self.selected) if self.selected in names else -max(step, 0)
            self.selected = names[(index + step) % len(names)]

    def hides(self, log: events.Log) -> bool:
        return self.filtering and log.source.partition("/")[0] != self.selected

    def rows(self, most: int) -> list[list[Line]]:
        """Of too many resources: those around the selected one, or else those that need a look."""
        names = self.names
        if self.selected in names:
            start = max(min(names.index(self.selected) - most // 2, len(names) - most), 0)
            return [self._row(name) for name in names[start : start + most]]
        if len(names) > most:
            names.sort(key=lambda name: list(MARKS).index(self.resources[name].state))
        mark = ("✗", "red") if self.failed else ("✓", "green")
        return [self._row(name) for name in names[:most]] or [
            [[mark], [(s.call, "bold")], [(count(s.objects, "object"), "")], [(s.renderer, "dim")]]
            for s in (self.last.sources[:most] if self.last else ())
        ]

    def summary(self) -> Line:
        if self.rendering:
            line = [("● rendering", "yellow")]
        elif self.failed:
            line = [("● waiting for a fix", "red")]
        else:
            line = [(f"● watching {count(self.last.watched if self.last else 0, 'file')}", "green")]
        parts = [
            (count(n, kind), COLOURS[kind])
            for kind, n in self.standing.items()
            if n and kind != "note"
        ]
        if self.context:
            ready = sum(status.state == "ready" for status in self.resources.values())
            parts.append((f"{ready}/{len(self.resources)} ready on {self.context}", ""))
        if self.filtering:
            parts.append((f"only logs of {self.selected}", "cyan"))
        return line + [piece for part in parts for piece in ((" · ", "dim"), part)]

    def _row(self, name: str) -> list[Line]:
        status = self.resources[name]
        sign, colour = MARKS[status.state]
        style = f"bold {colour_of(name)}" + " reverse" * (name == self.selected)
        rest: Line = [("changes pending; t applies them  ", "yellow")] if status.pending else []
        rest += [(status.detail, "dim"), *((f"  {link.url}", "blue") for link in status.links)]
        label: Line = [(f" {status.labels[0]}", "dim")] if status.labels else []
        return [[(sign, colour)], [(name[:40], style), *label], [(status.state, colour)], rest]
