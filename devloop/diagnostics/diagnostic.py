"""The diagnostic value, and the one exception that carries it."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Self

from devloop.diagnostics.catalogue import Severity, catalogue


@dataclass(frozen=True)
class Span:
    """A stretch of one line. Lines and columns count from 1; a width of 0 runs to the end."""

    path: Path
    line: int
    column: int = 1
    width: int = 0
    label: str = ""
    # The file as it was read, since it may have changed again by the time this is shown.
    source: str = field(default="", compare=False, repr=False)

    @property
    def text(self) -> str:
        lines = self.source.split("\n")
        return lines[self.line - 1] if 0 < self.line <= len(lines) else ""

    def labelled(self, label: str) -> Self:
        return replace(self, label=label)


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    _: KW_ONLY
    help: str
    related: tuple[Span, ...] = ()
    notes: tuple[str, ...] = ()
    # An error here, though the loop would only warn of it.
    fatal: bool = False
    # The resource that it is about, if any.
    resource: str = ""

    @property
    def severity(self) -> Severity:
        return "error" if self.fatal else catalogue()[self.code].severity

    @property
    def spans(self) -> tuple[Span, ...]:
        return (self.span, *self.related) if self.span else self.related

    def citing(self, span: Span | None) -> Self:
        """Add a place: the main one if there is none yet."""
        if span is None or any((s.path, s.line) == (span.path, span.line) for s in self.spans):
            return self
        if self.span is None:
            return replace(self, span=span.labelled(""))
        return replace(self, related=(*self.related, span))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


# Replaces the diagnostics that stand for one owner.
Report = Callable[[object, Iterable[Diagnostic]], None]


class Problem(Exception):
    """The user's problem, as opposed to a bug of ours."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        found = self.diagnostic
        place = f"{found.span.path}:{found.span.line}: " if found.span else ""
        return "\n".join(
            [f"{place}{found.message} [{found.code}]", *found.notes, f"help: {found.help}"]
        )


def merged(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Say each thing once, with all of its places, and errors last, where the eye is."""
    alike: dict[object, list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        own_place = diagnostic.span if diagnostic.severity == "error" else None
        key = (diagnostic.code, diagnostic.message, diagnostic.help, own_place)
        alike.setdefault(key, []).append(diagnostic)
    return sorted(map(_as_one, alike.values()), key=lambda found: found.severity == "error")


def _as_one(alike: list[Diagnostic]) -> Diagnostic:
    first, *others = alike
    places: dict[tuple[Path, int], Span] = {}
    for span in (span for other in others for span in other.spans):
        places.setdefault((span.path, span.line), span)
    for span in first.spans:
        places.pop((span.path, span.line), None)
    if not places:
        return first
    next_place, *rest = places.values()
    first = first.citing(next_place)
    return replace(first, related=(*first.related, *rest))
