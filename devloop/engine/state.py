"""All that anyone can see of a run, and how each event changes it."""

import copy
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Literal

from devloop.diagnostics import Diagnostic
from devloop.model import events

_LOG_LINES_KEPT, _LONGEST_LINE_KEPT = 1000, 1000
_DIFFS_KEPT = 20


@dataclass
class RunState:
    """The store has the original. A view keeps a copy current by applying the same events."""

    # The number of the last event that was applied.
    sequence: int = 0
    render: Literal["rendering", "rendered", "failed"] = "rendering"
    last_render: events.Rendered | None = None
    # The latest renders that changed something, oldest first.
    diffs: deque[events.Rendered] = field(default_factory=lambda: deque(maxlen=_DIFFS_KEPT))
    context: str = ""
    resources: dict[str, events.ResourceStatus] = field(default_factory=dict)
    # Those that stand now, by the key of their events.
    diagnostics: dict[int, Diagnostic] = field(default_factory=dict)
    # By resource, so that a chatty one pushes out no other's lines.
    logs: dict[str, deque[events.Log]] = field(default_factory=dict)
    withheld: tuple[events.Withheld, ...] = ()
    downloads: dict[str, events.Downloading] = field(default_factory=dict)

    def apply(self, event: events.Event) -> None:
        self.sequence += 1
        match event:
            case events.Log():
                if len(event.text) > _LONGEST_LINE_KEPT:
                    event = replace(event, text=event.text[:_LONGEST_LINE_KEPT])
                if event.resource not in self.logs:
                    self.logs[event.resource] = deque(maxlen=_LOG_LINES_KEPT)
                self.logs[event.resource].append(event)
            case events.Reported(diagnostic, key) if key:
                self.diagnostics[key] = diagnostic
            case events.Resolved():
                self.diagnostics.pop(event.key, None)
            case events.Downloading(finished=True):
                self.downloads.pop(event.name, None)
            case events.Downloading():
                self.downloads[event.name] = event
            case events.Rendering():
                self.render = "rendering"
            case events.RenderFailed():
                self.render = "failed"
            case events.Rendered():
                self.render, self.last_render = "rendered", event
                self.diffs.extend([event] if event.changes else [])
            case events.Connected():
                self.context = event.context
            case events.Withholding():
                self.withheld = event.items
            case events.ResourceStatus(state="removed"):
                self.resources.pop(event.name, None)
                self.logs.pop(event.name, None)
            case events.ResourceStatus():
                self.resources[event.name] = event

    def copy(self) -> "RunState":
        """The events themselves are frozen, and are shared."""
        containers = {name: copy.copy(value) for name, value in vars(self).items()}
        containers["logs"] = {name: lines.copy() for name, lines in self.logs.items()}
        return RunState(**containers)
