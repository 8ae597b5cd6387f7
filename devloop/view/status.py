"""What the live area shows of the state."""

from dataclasses import dataclass

from devloop.diagnostics import count
from devloop.engine.state import RunState
from devloop.model import events
from devloop.view.diagnostic_text import COLOURS
from devloop.view.event_text import MARKS, colour_of
from devloop.view.lines import Line


@dataclass
class StatusTable:
    """Owns what only this terminal knows: the selection and the log filter."""

    state: RunState
    selected: str = ""
    # Whether only the selected resource's logs are shown.
    filtering: bool = False

    @property
    def names(self) -> list[str]:
        resources = self.state.resources
        return sorted(resources, key=lambda name: resources[name].labels[:1] or ("~",))

    def select(self, step: int) -> None:
        if names := self.names:
            index = names.index(self.selected) if self.selected in names else -max(step, 0)
            self.selected = names[(index + step) % len(names)]

    def hides(self, log: events.Log) -> bool:
        return self.filtering and bool(log.source) and log.resource != self.selected

    def rows(self, most: int) -> list[list[Line]]:
        """Of too many resources: those around the selected one, or else those that need a look."""
        names, state = self.names, self.state
        if self.selected in names:
            start = max(min(names.index(self.selected) - most // 2, len(names) - most), 0)
            return [self._row(name) for name in names[start : start + most]]
        if len(names) > most:
            names.sort(key=lambda name: list(MARKS).index(state.resources[name].state))
        mark = ("✗", "red") if state.render == "failed" else ("✓", "green")
        return [self._row(name) for name in names[:most]] or [
            [[mark], [(s.call, "bold")], [(count(s.objects, "object"), "")], [(s.renderer, "dim")]]
            for s in (state.last_render.sources[:most] if state.last_render else ())
        ]

    def summary(self) -> Line:
        state = self.state
        if state.render == "failed":
            line = [("● waiting for a fix", "red")]
        elif state.render == "rendered" and state.last_render:
            line = [(f"● watching {count(state.last_render.watched, 'file')}", "green")]
        else:
            line = [("● rendering", "yellow")]
        severities = [diagnostic.severity for diagnostic in state.diagnostics.values()]
        parts = [
            (count(severities.count(severity), severity), COLOURS[severity])
            for severity in ("error", "warning")
            if severity in severities
        ]
        if state.context:
            ready = sum(status.state == "ready" for status in state.resources.values())
            parts.append((f"{ready}/{len(state.resources)} ready on {state.context}", ""))
        if state.withheld:
            parts.append((f"{len(state.withheld)} withheld (D)", "yellow"))
        if self.filtering:
            parts.append((f"only logs of {self.selected}", "cyan"))
        return line + [piece for part in parts for piece in ((" · ", "dim"), part)]

    def _row(self, name: str) -> list[Line]:
        status = self.state.resources[name]
        sign, colour = MARKS[status.state]
        style = f"bold {colour_of(name)}" + " reverse" * (name == self.selected)
        rest: Line = [("changes pending; t applies them  ", "yellow")] if status.pending else []
        rest += [(status.detail, "dim"), *((f"  {link.url}", "blue") for link in status.links)]
        label: Line = [(f" {status.labels[0]}", "dim")] if status.labels else []
        return [[(sign, colour)], [(name[:40], style), *label], [(status.state, colour)], rest]
