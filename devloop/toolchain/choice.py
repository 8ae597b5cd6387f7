"""What a call asks of a tool, and the record of which binary it got and why."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from devloop.diagnostics import Span
from devloop.toolchain.binary import Binary
from devloop.toolchain.versions import Range, facts

Source = Literal["given", "path", "managed", "kubectl", "download"]


@dataclass(frozen=True)
class Need:
    """A demand on the version: declared by the user, or inferred from a flag, a field or a bug.

    Only a declared need can stop a binary from being tried, so a wrong table never rejects a tree.
    """

    kind: Literal["declared", "flag", "field", "bug"]
    what: str
    versions: Range
    where: Callable[[], Span | None] = field(compare=False)
    fix: str = ""
    # For a flag: the kubectl versions that take it, whatever their engine.
    kubectl: Range | None = None

    def objection(self, binary: Binary) -> str | None:
        if binary.tool == "kubectl" and self.kubectl:
            lacks = binary.version and binary.version not in self.kubectl
            return f"has no {self.what}" if lacks else None
        if self.kind == "declared" and not binary.engine and binary.may_be(self.versions):
            return None if binary.surely_is(self.versions) else f"may not be {self.versions}"
        if binary.may_be(self.versions):
            return None
        if self.kind == "bug":
            return f"has a bug with {self.what}"
        age = "too old" if binary.possible[-1] <= max(self.versions.named) else "too new"
        if self.versions.spec.startswith("<") or binary.possible[0] in self.versions.named:
            age = "too new" if "<" in self.versions.spec else "excluded"
        return age if self.kind == "declared" else f"{age} for {self.what}"


def flag_needs(flags: list[str], where: Callable[[], Span | None]) -> list[Need]:
    needs = []
    for name in (flag.partition("=")[0] for flag in flags if flag.startswith("-")):
        known = facts("flags").get(name, {})
        versions, kubectl = known.get("kustomize", ">=0"), known.get("kubectl", ">=1.21")
        fix = f"write {known['now']} instead" if "now" in known else ""
        needs.append(Need("flag", f"`{name}`", Range(versions), where, fix, Range(kubectl)))
    return needs


@dataclass(frozen=True)
class Request:
    tool: str
    needs: tuple[Need, ...] = ()
    given: Path | None = None
    fallback: bool = True


@dataclass(frozen=True)
class Candidate:
    source: Source
    label: str
    # Why it lost; or what there is to say about a winner.
    verdict: str
    binary: Binary | None = None
    unmet: tuple[Need, ...] = ()

    @property
    def fits(self) -> bool:
        return self.binary is not None and not self.unmet

    @property
    def worth_trying(self) -> bool:
        return self.binary is not None and all(need.kind != "declared" for need in self.unmet)


@dataclass(frozen=True)
class Choice:
    request: Request
    candidates: tuple[Candidate, ...]
    # Where a new or replaced binary would change this choice.
    looked_at: tuple[Path, ...]

    @property
    def chosen(self) -> Candidate | None:
        usable = [candidate for candidate in self.candidates if candidate.worth_trying]
        return min(usable, key=lambda candidate: len(candidate.unmet), default=None)

    @property
    def binary(self) -> Binary | None:
        return self.chosen.binary if self.chosen else None

    def table(self) -> tuple[str, ...]:
        width = max(len(candidate.label) for candidate in self.candidates) + 3
        return tuple(f"{c.label:<{width}}{c.verdict}" for c in self.candidates)
