"""When a tree is sliced, what is kept for the next time, and the whole build that checks it."""

from functools import partial
from typing import TYPE_CHECKING

from devloop.diagnostics import Diagnostic, Problem, Span, relative
from devloop.process import Finished, Scope
from devloop.render.build import Build, Render
from devloop.render.cache import key_of
from devloop.render.slices.basis import Basis
from devloop.render.slices.cost import LEAST_SAVING, milliseconds
from devloop.render.slices.everyday import WholeNeeded
from devloop.toolchain.versions import Range
from devloop.watch.state import look

if TYPE_CHECKING:
    from devloop.render.slices.splice import Splicer

# The rule rests on how these versions resolve names, vars and replacements.
_UNDERSTOOD = Range(">=5.0.0")


def slicer_for(build: Build) -> "Slicer | None":
    """None for a tree that is always built whole."""
    renderer = build.renderer
    is_known = build.is_pure and not build.tree.opaque and build.binary.surely_is(_UNDERSTOOD)
    if not renderer.cache.enabled or not is_known:
        return None
    key = key_of([build.recipe, *sorted(build.edits)])
    if key not in renderer.slicers:
        if milliseconds(build.tree.files.values()) < LEAST_SAVING:
            return None
        renderer.slicers[key] = Slicer(key)
    return renderer.slicers[key]


class Slicer:
    def __init__(self, key: str) -> None:
        self._key = key
        # Replaced as one, since an outdated render may still be running beside the current one.
        self._last: tuple[Basis, Splicer | None] | None = None
        self._was_wrong = False

    def render(self, build: Build, scope: Scope) -> Render | None:
        """None where only a whole build will do."""
        if self._was_wrong or build.renderer.cache.read(_distrust(build)):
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
        renderer, basis = build.renderer, Basis.of(build, render)
        last, splicer = self._last or (None, None)
        is_same_layout = render.spliced or (last and last.key == basis.key)
        self._last = (basis, splicer if is_same_layout else None)
        renderer.chores[self] = lambda _: basis.store(renderer.cache, self._key)
        check = self._check if render.spliced else self._prepare
        renderer.checks[self] = partial(check, basis, build)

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
        if last and last[0] is basis and not build.renderer.cache.read(_distrust(build)):
            splicer = last[1] or Splicer(build.tree)
            if self._last is last:
                self._last = (basis, splicer)
            splicer.prepare(basis, build, scope)

    def _check(self, basis: Basis, build: Build, scope: Scope) -> None:
        renderer = build.renderer
        whole = _undisturbed_build(build, scope)
        if whole is None or whole.code < 0:
            return
        if not whole.code:
            build.keep(whole)
        if whole.code or whole.stdout != basis.render.file.data:
            self._was_wrong = renderer.has_been_wrong = True
            renderer.cache.store(_distrust(build), Finished(0, b"", ""))
            renderer.on_retraction()


def _undisturbed_build(build: Build, scope: Scope) -> Finished | None:
    """None once the files have moved on, since the next render brings its own check."""
    while True:
        before = {path: look(path, state) for path, state in build.states.items()}
        if any(before[path].digest != state.digest for path, state in build.states.items()):
            return None
        finished = build.run_kustomize(scope, idle=True)
        if all(look(path, state) is state for path, state in before.items()):
            return finished


def _distrust(build: Build) -> str:
    """The key of the mark that a tree is not to be sliced."""
    return key_of(["distrust", build.tree.root])
