"""When a tree is sliced, what is kept for the next time, and the whole build that checks it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from devloop.diagnostics import Diagnostic, Problem, Span, relative
from devloop.process import Scope
from devloop.render.backlog import Backlog
from devloop.render.build import Build, BuildFailed, Render
from devloop.render.cache import Built, Cache, Mark, key_of
from devloop.render.recipe import Reuse
from devloop.render.slices.basis import Basis
from devloop.render.slices.cost import LEAST_SAVING, milliseconds
from devloop.render.slices.self_contained import WholeNeeded
from devloop.toolchain.versions import Range
from devloop.watch.state import State, look

if TYPE_CHECKING:
    from devloop.render.slices.splice import Splicer

# The rule rests on how these versions resolve names, vars and replacements.
_UNDERSTOOD = Range(">=5.0.0")


class Slicers:
    """Owns the slicer of each tree, and the checks that they have put off."""

    def __init__(self, cache: Cache, on_mismatch: Callable[[], None]) -> None:
        # Long work, which is done only while nothing else is, and need not be done before exit.
        self.checks = Backlog()
        self._cache, self._on_mismatch = cache, on_mismatch
        self._by_key: dict[str, Slicer] = {}

    def slicer_for(self, build: Build) -> "Slicer | None":
        """None for a tree that is always built whole."""
        recipe = build.recipe
        is_fully_known = recipe.reuse is Reuse.ACROSS_RUNS and not build.tree.opaque
        if not (self._cache.enabled and is_fully_known and recipe.binary.surely_is(_UNDERSTOOD)):
            return None
        key = key_of([recipe.key, *sorted(build.edits)])
        if key not in self._by_key:
            if milliseconds(build.tree.files.values()) < LEAST_SAVING:
                return None
            self._by_key[key] = Slicer(key, self.checks, self._on_mismatch)
        return self._by_key[key]


class Slicer:
    """Owns the last good render of one tree, and the splicer that fits it."""

    def __init__(self, key: str, checks: Backlog, on_mismatch: Callable[[], None]) -> None:
        self._key, self._checks, self._on_mismatch = key, checks, on_mismatch
        # Replaced as one, since an outdated render may still be running beside the current one.
        self._last: tuple[Basis, Splicer | None] | None = None
        self._was_wrong = False

    def render(self, build: Build, scope: Scope) -> Render | None:
        """None where only a whole build will do."""
        if self._was_wrong or _is_distrusted(build):
            return None
        last = self._last
        basis, splicer = last or (Basis.load(build, self._key), None)
        if basis is None:
            return None
        if basis.key == build.key:
            return basis.render
        from devloop.render.slices.splice import Edit, Splicer

        try:
            edit = Edit(basis, build)
            splicer = splicer or Splicer(build.tree)
            if self._last is last:
                self._last = (basis, splicer)
            return splicer.render(basis, edit, build, scope)
        except (WholeNeeded, Problem):  # a slice may fail for its own reasons, such as a full disk
            return None

    def accept(self, build: Build, render: Render) -> None:
        basis = Basis.of(build, render)
        last, splicer = self._last or (None, None)
        is_same_layout = render.spliced or (last and last.key == basis.key)
        self._last = (basis, splicer if is_same_layout else None)
        build.cache.store_later(self, partial(basis.store, build.cache, self._key))
        check = self._check if render.spliced else self._prepare
        self._checks.put(self, partial(check, basis, build))

    def notes(self, build: Build, call: Span) -> list[Diagnostic]:
        if not self._was_wrong:
            return []
        return [
            Diagnostic(
                "slice-mismatch",
                f"a partial render of {relative(build.tree.root)} differed from the whole build",
                call,
                notes=("the whole build now stands, and this tree is always built whole",),
                help="this is a bug in devloop: please report it, with the edit that you last made",
            )
        ]

    def _prepare(self, basis: Basis, build: Build, scope: Scope) -> None:
        from devloop.render.slices.splice import Splicer

        last = self._last
        if last and last[0] is basis and not _is_distrusted(build):
            splicer = last[1] or Splicer(build.tree)
            if self._last is last:
                self._last = (basis, splicer)
            splicer.prepare(basis, build, scope)

    def _check(self, basis: Basis, build: Build, scope: Scope) -> None:
        try:
            whole = _undisturbed_build(build, scope)
        except BuildFailed as failure:
            if not failure.was_killed:
                self._retract(build)
            return
        if whole:
            build.keep(whole)
            if whole.yaml != basis.render.file.data:
                self._retract(build)

    def _retract(self, build: Build) -> None:
        self._was_wrong = True
        build.cache.store_mark(Mark.NEVER_SLICE, build.tree.root)
        self._on_mismatch()


def _undisturbed_build(build: Build, scope: Scope) -> Built | None:
    """None once the files have moved on, since the next render brings its own check."""
    while True:
        before = {path: look(path, state) for path, state in build.states.items()}
        if any(before[path].digest != state.digest for path, state in build.states.items()):
            return None
        try:
            built = build.run_kustomize(scope, idle=True)
        except BuildFailed:
            if _are_untouched(before):
                raise
        else:
            if _are_untouched(before):
                return built


def _are_untouched(states: dict[Path, State]) -> bool:
    return all(look(path, state) is state for path, state in states.items())


def _is_distrusted(build: Build) -> bool:
    return build.cache.has_mark(Mark.NEVER_SLICE, build.tree.root)
