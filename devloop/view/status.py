"""What the live area shows, kept from the events."""

from dataclasses import dataclass, field

from devloop.diagnostics import count
from devloop.model import events
from devloop.view.diagnostic_text import COLOURS
from devloop.view.lines import Line


@dataclass
class Status:
    downloads: dict[str, events.Downloading] = field(default_factory=dict)
    standing: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COLOURS, 0))
    last: events.Rendered | None = None
    last_with_changes: events.Rendered | None = None
    rendering: bool = False
    failed: bool = False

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

    def rows(self) -> list[list[Line]]:
        mark = ("✗", "red") if self.failed else ("✓", "green")
        return [
            [[mark], [(s.call, "bold")], [(count(s.objects, "object"), "")], [(s.renderer, "dim")]]
            for s in (self.last.sources if self.last else ())
        ]

    def summary(self) -> Line:
        if self.rendering:
            line = [("● rendering", "yellow")]
        elif self.failed:
            line = [("● waiting for a fix", "red")]
        else:
            line = [(f"● watching {count(self.last.watched if self.last else 0, 'file')}", "green")]
        for severity in ("error", "warning"):
            if number := self.standing[severity]:
                line += [(" · ", "dim"), (count(number, severity), COLOURS[severity])]
        return line
