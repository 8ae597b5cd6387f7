"""One kustomize() call: scan, choose the binary, build, and explain."""

from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics import Problem, Span, relative
from devloop.manifests.objects import FieldPath, Manifest, NotAnObject
from devloop.manifests.reader import YamlError
from devloop.manifests.yaml_file import YamlFile
from devloop.process import Finished
from devloop.render import warnings
from devloop.render.build import Build
from devloop.render.choosing import choose_kustomize, version_notes
from devloop.render.repairs import preprocessed, repairs
from devloop.render.scan.locate import locate
from devloop.render.scan.scanner import Preprocess, Surroundings, refreshed, scan
from devloop.render.scan.tree import Tree
from devloop.render.source import Attempt, Call, Output, Source
from devloop.render.versions.production import Target, skew
from devloop.render.workshop import Workshop
from devloop.toolchain.choice import Request


@dataclass(frozen=True)
class Options:
    path: Path
    request: Request
    flags: tuple[str, ...] = ()
    deployed_by: Target | None = None
    preprocess: Preprocess | None = None
    # False renders the files as they are, the way that production gets them.
    repair: bool = True


class KustomizeSource(Source):
    def __init__(self, call: Call, options: Options, workshop: Workshop) -> None:
        super().__init__(call)
        self.options, self.workshop = options, workshop
        self.title = f"kustomize {relative(options.path)}"
        self.tree: Tree | None = None
        self._built: tuple[Build, Finished] | None = None

    def produce(self, attempt: Attempt) -> Output:
        site, options = self.call.site, self.options
        tree = self.tree = self._scan(attempt)
        attempt.notes += tree.notes
        if not tree.top.paths:
            from devloop.render.failures.files import no_kustomization

            raise Problem(no_kustomization(tree, options.path, site.argument("paths", 0)))

        choice = choose_kustomize(
            tree, options.request, options.flags, self.call, attempt, self.workshop
        )
        binary = choice.binary
        assert binary
        edits, notes = repairs(tree, binary)
        edits = preprocessed(tree) | (edits if options.repair else {})
        attempt.notes += notes if options.repair else []

        states = attempt.inputs.in_trees | tree.states
        build = Build(tree, states, edits, binary, options.flags, self.call, self.workshop)
        finished = build.run(attempt.scope)
        if finished.code:
            from devloop.render.failures.explain import explain

            raise Problem(explain(tree, choice, options.flags, finished, site.span()))

        attempt.notes += version_notes(choice)
        attempt.notes += warnings.from_stderr(tree, finished.stderr, site.span())
        attempt.notes += warnings.joined_entries(tree)
        if options.deployed_by and binary.engine:
            declared = site.argument("deployed_by")
            attempt.notes += skew(tree, binary.engine, options.deployed_by, declared)
        self._built = (build, finished)
        return _output(tree, finished)

    def accepted(self, attempt: Attempt) -> None:
        if self._built:
            self._built[0].keep(self._built[1])

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        return (self.tree and locate(self.tree, manifest, field)) or self.call.site.span()

    def _scan(self, attempt: Attempt) -> Tree:
        path, preprocess, workshop = self.options.path, self.options.preprocess, self.workshop
        reusable = workshop.cache.enabled and not preprocess
        last = workshop.trees.get(path) if reusable else None
        tree = last and refreshed(last, attempt.inputs)
        if tree is None:
            scope, env = attempt.scope, self.call.env
            around = Surroundings(
                attempt.inputs,
                env,
                lambda url, role, place: workshop.remotes.fetch(url, role, place, scope, env),
                self.call.ignore,
                preprocess,
            )
            tree = scan(path, around)
        if reusable:
            workshop.trees[path] = tree
        return tree


def _output(tree: Tree, finished: Finished) -> Output:
    file = YamlFile(tree.root / "(kustomize's output)", finished.stdout)
    try:
        return Output(file, [m for document in file.documents for m in document.rendered])
    except (YamlError, NotAnObject):
        from devloop.render.failures.files import unusable_output

        raise Problem(unusable_output(tree, file)) from None
