"""The diagnostics that stand now. Each is announced when it appears and when it goes."""

from collections.abc import Iterable

from devloop.diagnostics import Diagnostic
from devloop.model.events import Emit, Reported, Resolved


class Board:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._standing: dict[object, dict[object, Diagnostic]] = {}

    def of(self, owner: object) -> list[Diagnostic]:
        return list(self._standing.get(owner, {}).values())

    def close(self) -> None:
        """What goes when everything stops has not been resolved."""
        self._emit = lambda _: None

    def all(self) -> list[Diagnostic]:
        return [found for owner in self._standing for found in self.of(owner)]

    def set(self, owner: object, diagnostics: Iterable[Diagnostic] = ()) -> None:
        old = self._standing.pop(owner, {})
        new = {_identity(diagnostic): diagnostic for diagnostic in diagnostics}
        for key in (key for key in old if key not in new):
            self._emit(Resolved(old[key]))
        for key in (key for key in new if key not in old):
            self._emit(Reported(new[key]))
        if new:
            self._standing[owner] = new


def _identity(diagnostic: Diagnostic) -> object:
    """A warning whose line has only moved is not news."""
    span = diagnostic.span
    place = span and (span.path, span.line) if diagnostic.severity == "error" else None
    return (diagnostic.code, diagnostic.message, diagnostic.help, place)
