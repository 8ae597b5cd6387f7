"""From the last render and an edit to the next render, by way of a slice."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from devloop.diagnostics import Problem
from devloop.manifests.objects import Document, NotAnObject, identify
from devloop.manifests.reader import YamlError
from devloop.manifests.yaml_file import JoinedFile, YamlFile
from devloop.process import Scope, in_thread
from devloop.render.build import Build, BuildFailed, Render
from devloop.render.cache import Mark, key_of
from devloop.render.scan.tree import Tree
from devloop.render.slices.basis import Basis
from devloop.render.slices.cross_references import CrossReferences
from devloop.render.slices.cuts import Cut, Cutter
from devloop.render.slices.layout import Layout
from devloop.render.slices.self_contained import Keys, WholeNeeded, changed_fields

_SHA256_LENGTH = 64
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")
_PREPARED_FILES = 4


class Edit:
    """What differs from the basis. Raises WholeNeeded unless that is self-contained values alone."""

    def __init__(self, basis: Basis, build: Build) -> None:
        self.old: dict[Path, bytes] = {}
        self.new: dict[Path, bytes] = {}
        self.fields: set[Keys] = set()
        if basis.digests.keys() != build.digests.keys():
            raise WholeNeeded("other files are read")
        for name, digest in build.digests.items():
            if digest == (known := basis.digests[name]):
                continue
            path = Path(name)
            # What follows the hash is the file's mode, and where it leads if it is a link.
            is_same_file = digest[_SHA256_LENGTH:] == known[_SHA256_LENGTH:]
            if not is_same_file or path not in basis.contents or path not in build.tree.files:
                raise WholeNeeded(f"{name} is not a resource that was edited")
            self.old[path] = basis.contents[path]
            self.new[path] = build.edits.get(path, build.tree.files[path].data)
            with _unless_broken():
                old, new = (YamlFile(path, data[path]).documents for data in (self.old, self.new))
            self.fields |= changed_fields(old, new)
        if not self.new:
            raise WholeNeeded("the files are read in another order")


class Splicer:
    """Holds for one tree for as long as only self-contained values change in it."""

    def __init__(self, tree: Tree) -> None:
        self._layout = Layout(tree)
        self._references = CrossReferences(self._layout)
        self._cutter = Cutter(self._layout)
        self._unlike: set[str] = set()
        # Holding the last slice keeps its parsed documents for the next to be compared with.
        self._last: Sequence[Document] = ()

    def render(self, basis: Basis, edit: Edit, build: Build, scope: Scope) -> Render:
        """Raises WholeNeeded."""
        for path in edit.new:
            self._check(build.tree, path)
        self._references.check_fields(edit.fields)
        for cut in self._candidates(build, edit.new):
            # Side by side, so that a slice never seen before costs no more waiting than a known one.
            before, after = cut.of(build, edit.old), cut.of(build, edit.new)
            comparing = in_thread(partial(self._match, cut, before, basis, scope))
            try:
                built = after.known() or after.run_kustomize(scope)
            except BuildFailed:
                built = None
            if (old := comparing.result()) is None:
                continue
            if built is None:
                raise WholeNeeded("only the whole build's error is the true one")
            after.keep(built)
            with _unless_broken():
                new = after.render_of(built).file.documents
                self._check_output(edit.new, old, new)
            self._last = new
            swaps = {was.text: now for was, now in zip(old, new, strict=True)}
            whole = basis.render.file
            documents = [swaps.get(document.text, document) for document in whole.documents]
            return Render(JoinedFile(whole.path, documents), basis.render.warnings, spliced=True)
        raise WholeNeeded("no slice is both small and like the whole")

    def prepare(self, basis: Basis, build: Build, scope: Scope) -> None:
        """Compare the slices of the workloads that were edited last, as they may be next."""
        files = {d.node for kind in _WORKLOADS for d in self._layout.by_kind.get(kind, ())}
        latest = sorted(files, key=lambda path: (-build.states[path].changed_at, path))
        for path in latest[:_PREPARED_FILES]:
            with contextlib.suppress(WholeNeeded, Problem):
                self._check(build.tree, path)
                for cut in self._candidates(build, [path]):
                    part = cut.of(build, {path: basis.contents[path]})
                    if self._match(cut, part, basis, scope, idle=True) is not None:
                        break

    def _check(self, tree: Tree, path: Path) -> None:
        self._references.check_file(path)
        with _unless_broken():
            objects = [identify(place.value) for place in tree.files[path].objects]
        self._references.check_objects(path, objects)

    def _check_output(
        self, paths: Iterable[Path], old: list[Document], new: list[Document]
    ) -> None:
        self._references.check_fields(changed_fields(old, new))
        changed = (now for was, now in zip(old, new, strict=True) if was.text != now.text)
        objects = [manifest.id for document in changed for manifest in document.rendered]
        for path in paths:
            self._references.check_objects(path, objects)

    def _candidates(self, build: Build, edited: Iterable[Path]) -> Iterator[Cut]:
        for cut in self._cutter.cuts(edited):
            if cut.key in self._unlike:
                continue
            if not build.cache.has_mark(Mark.UNLIKE_THE_WHOLE, _subject(build, cut)):
                yield cut

    def _match(
        self, cut: Cut, part: Build, basis: Basis, scope: Scope, idle: bool = False
    ) -> list[Document] | None:
        """The slice's documents, if each stands exactly once in the whole, byte for byte."""
        try:
            built = part.known() or part.run_kustomize(scope, idle=idle)
        except BuildFailed as failure:
            if failure.was_killed:
                raise WholeNeeded(str(failure)) from None
        else:
            with _unless_broken():
                documents = part.render_of(built).file.documents
            texts = {document.text for document in documents}
            found = [d.text for d in basis.render.file.documents if d.text in texts]
            if len(found) == len(set(found)) == len(documents):
                part.keep(built)
                return documents
        self._unlike.add(cut.key)
        mark = (Mark.UNLIKE_THE_WHOLE, _subject(part, cut))
        part.cache.store_later(mark, partial(part.cache.store_mark, *mark))
        return None


def _subject(build: Build, cut: Cut) -> str:
    return key_of([build.recipe.key, cut.key])


@contextlib.contextmanager
def _unless_broken() -> Iterator[None]:
    try:
        yield
    except (Problem, YamlError, NotAnObject) as error:
        raise WholeNeeded(str(error)) from None
