"""Lists of patterns in .dockerignore syntax, and which paths they leave out."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, Span
from devloop.model.globs import BadPattern, Glob, compile_glob

# The patterns that apply to a path, by their positions in the list: those that Docker's walk has
# noted on its way there, and all that match the path or a folder above it.
_Matches = tuple[frozenset[int], frozenset[int]]


@dataclass(frozen=True)
class _Pattern:
    # The folder at which the pattern starts, with a final slash.
    anchor: str
    text: str
    is_exception: bool
    glob: Glob = field(compare=False, repr=False)

    def matches(self, path: str) -> bool:
        return path.startswith(self.anchor) and bool(
            self.glob.whole.fullmatch(path[len(self.anchor) :])
        )

    def may_match_inside(self, folder: str) -> bool:
        start = folder + "/"
        if not start.startswith(self.anchor):
            return self.anchor.startswith(start)
        return bool(self.glob.beginning.fullmatch(start[len(self.anchor) :]))


@dataclass(frozen=True)
class Rules:
    """A pattern covers what it matches and everything inside that. The last one to apply wins."""

    patterns: tuple[_Pattern, ...] = ()
    _folders: dict[str, _Matches] = field(default_factory=dict, compare=False, repr=False)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __call__(self, path: Path, is_folder: bool) -> bool:
        """Whether the path is left out. For a folder: along with all that it could hold."""
        if not self.patterns:
            return False
        name = str(path)
        for found in self._of_folder(name) if is_folder else self._of(name):
            if self._excludes(found):
                later = self.patterns[max(found) + 1 :] if is_folder else ()
                if not any(each.is_exception and each.may_match_inside(name) for each in later):
                    return True
        return False

    def _excludes(self, found: Iterable[int]) -> bool:
        last = max(found, default=None)
        return last is not None and not self.patterns[last].is_exception

    def _of(self, path: str) -> _Matches:
        """Docker's walk notes a pattern only where it changes the verdict so far.

        So after `a/b` and `!a`, `a/b` stays out. BuildKit then asks all patterns again before it
        reads a file, and a path has to pass both times.
        """
        noted, matched = self._of_folder(path.rpartition("/")[0])
        for position, pattern in enumerate(self.patterns):
            if position not in noted and pattern.matches(path):
                matched |= {position}
                if pattern.is_exception == self._excludes(n for n in noted if n < position):
                    noted |= {position}
        return noted, matched

    def _of_folder(self, folder: str) -> _Matches:
        if folder not in self._folders:
            self._folders[folder] = self._of(folder) if folder else (frozenset(), frozenset())
        return self._folders[folder]


def rules_in_file(path: Path, data: bytes, base: Path, *, confined: bool) -> Rules:
    """`confined` is Docker's reading, in which no pattern can name anything but from `base` down."""
    source = data.decode("utf-8-sig", "surrogateescape")
    lines = enumerate(source.split("\n"), 1)
    placed = ((line, Span(path, number, source=source)) for number, line in lines)
    return Rules(tuple(_patterns(placed, base, confined)))


def rules_of(base: Path, lines: Iterable[str], span: Span | None = None) -> Rules:
    """Patterns from a Devfile, which may also start with `../` or with the whole path of `base`."""
    return Rules(tuple(_patterns(((line, span) for line in lines), base, confined=False)))


def _patterns(
    lines: Iterable[tuple[str, Span | None]], base: Path, confined: bool
) -> Iterator[_Pattern]:
    for line, span in lines:
        if line.strip() and not line.startswith("#"):
            try:
                yield _pattern(line.strip(), base, confined)
            except BadPattern as error:
                message = f"`{line.strip()}` is not a valid pattern: {error}"
                raise Problem(Diagnostic("bad-pattern", message, span, help=error.fix)) from None


def _pattern(line: str, base: Path, confined: bool) -> _Pattern:
    sign = "!" if line.startswith("!") else ""
    text = line.removeprefix(sign).strip()
    text = text and posixpath.normpath(re.sub("^/+", "/", text))
    if not confined:
        text = text.removeprefix(f"{base}/")
        while text.startswith("../"):
            base, text = base.parent, text.removeprefix("../")
    # Docker looks for the `!` once more after it has tidied the path.
    text = (sign + text.removeprefix("/")).strip()
    if text == "!":
        raise BadPattern("nothing follows the `!`", "name what to keep, or remove the line")
    bare = text.removeprefix("!")
    return _Pattern(os.path.join(base, ""), bare, bare != text, compile_glob(bare))
