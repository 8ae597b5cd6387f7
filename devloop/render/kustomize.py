"""One kustomize() call: scan, choose the binary, build, and explain."""

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from devloop.diagnostics import Problem, Span, relative
from devloop.manifests.generated import differences
from devloop.manifests.objects import FieldPath, Manifest, NotAnObject
from devloop.manifests.reader import YamlError
from devloop.manifests.yaml_file import YamlFile
from devloop.process import Scope
from devloop.render import warnings
from devloop.render.build import Build, BuildFailed, Render
from devloop.render.cache import Built
from devloop.render.choosing import choose_kustomize, version_notes
from devloop.render.history import Result
from devloop.render.recipe import Reuse, recipe_for
from devloop.render.renderer import Renderer
from devloop.render.repairs import preprocessed, repairs
from devloop.render.scan.locate import definitions, locate, name_span
from devloop.render.scan.scanner import Preprocess, Surroundings, refreshed, scan
from devloop.render.scan.secrets import learn_inputs
from devloop.render.scan.tree import Tree
from devloop.render.source import Attempt, Call, Output, Source
from devloop.render.templates import locate_in_templates
from devloop.render.versions.production import Target, skew
from devloop.toolchain.choice import Choice, Request
from devloop.watch.state import State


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
    """Owns one call's render and its scan, which also tells where each object is defined."""

    def __init__(self, call: Call, options: Options, renderer: Renderer) -> None:
        super().__init__(call)
        self.options, self.renderer = options, renderer
        self.title = f"kustomize {relative(options.path)}"
        self.tree: Tree | None = None
        self._seen_to_change: set[Path] = set()
        self._presumed: dict[Path, State] = {}

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        found = super().changed(among)
        self._seen_to_change |= found
        return found

    def start(self, *, here: bool = False) -> None:
        if self._take_over():
            return
        # Every input is looked at after the build, so before it the known changes are enough.
        self._presumed = dict(self.attempt.inputs.files) if self._seen_to_change else {}
        while self._seen_to_change:
            self._presumed.pop(self._seen_to_change.pop(), None)
        super().start(here=here)

    def produce(self, attempt: Attempt) -> Output:
        site, options, renderer = self.call.site, self.options, self.renderer
        tree = self.tree = self._scan(attempt)
        attempt.needs_packing = tree.needs_packing
        learn_inputs(tree)
        attempt.notes += tree.notes
        if not tree.top.paths:
            from devloop.render.failures.files import no_kustomization

            raise Problem(no_kustomization(tree, options.path, site.argument("paths", 0)))

        choice = choose_kustomize(
            tree, options.request, options.flags, self.call, attempt, renderer.toolbox
        )
        binary = choice.binary
        assert binary
        edits, notes = repairs(tree, binary)
        edits = preprocessed(tree) | (edits if options.repair else {})
        attempt.notes += notes if options.repair else []

        recipe = recipe_for(tree, binary, options.request, options.flags, self.call, attempt.inputs)
        if tree.runs_programs or binary.is_shim:
            command = (options.path, options.flags, binary.path)
            attempt.own_writes = renderer.history.own_writes(command)
        states = attempt.inputs.in_trees | tree.states
        build = Build(tree, states, edits, recipe, self.call, renderer.cache, renderer.runner)
        render = self._render(build, choice, attempt)

        attempt.notes += version_notes(choice)
        attempt.notes += warnings.from_stderr(tree, render.warnings, site.span())
        attempt.notes += warnings.joined_entries(tree)
        if options.deployed_by and binary.engine:
            declared = site.argument("deployed_by")
            attempt.notes += skew(tree, binary.engine, options.deployed_by, declared)
        output = _output(tree, render.file)
        if tree.opaque and any(manifest.id.kind == "Secret" for manifest in output.manifests):
            # Only a second render shows which values a chart or a plugin generates.
            second = _output(
                tree, build.render_of(self._run_whole(build, choice, attempt.scope)).file
            )
            output = replace(output, twins=differences(output.manifests, second.manifests))
        # Taking a result over skips even the choice of the binary, which a shim makes anew.
        is_repeatable = recipe.reuse is Reuse.ACROSS_RUNS and not binary.is_shim
        if is_repeatable and not (options.preprocess or tree.opaque):
            result = Result(self._given, tree, output, attempt)
            attempt.once_accepted.append(
                partial(renderer.history.keep_result, options.path, result)
            )
        return output

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        found = self.tree and locate(self.tree, manifest, field)
        if found is None and field:
            templates = sorted(p for p in self.attempt.inputs.in_trees if "templates" in p.parts)
            found = locate_in_templates(templates, manifest, field, sure=True)
        return found or self.call.site.span()

    @property
    def _given(self) -> object:
        site = self.call.site
        return (self.options, self.call.folder, self.call.env, site.code.co_filename, site)

    def _take_over(self) -> bool:
        """Adopt the result of the same call in the last load, if nothing has changed."""
        last = self.renderer.history.result_of(self.options.path, self._given)
        if self.tree or not last:
            return False
        if (inputs := last.inputs_if_unchanged()) is None:
            return False
        self.cancel()
        self.tree, self.future = last.tree, Future()
        self.attempt = Attempt(inputs=inputs, notes=last.attempt.notes, choice=last.attempt.choice)
        self.future.set_result(last.output)
        return True

    def definitions(self, manifest: Manifest) -> list[Span]:
        return list(map(name_span, definitions(self.tree, manifest.id))) if self.tree else []

    def _render(self, build: Build, choice: Choice, attempt: Attempt) -> Render:
        slicer, built = self.renderer.slicers.slicer_for(build), build.known()
        attempt.notes += slicer.notes(build, self.call.site.span()) if slicer else []
        render = slicer.render(build, attempt.scope) if slicer and not built else None
        if render is None:
            built = built or self._run_whole(build, choice, attempt.scope)
            render = build.render_of(built)
            attempt.once_accepted.append(partial(build.keep, built))
        if slicer:
            attempt.once_accepted.append(partial(slicer.accept, build, render))
        return render

    def _run_whole(self, build: Build, choice: Choice, scope: Scope) -> Built:
        try:
            return build.run_kustomize(scope)
        except BuildFailed as failure:
            from devloop.render.failures.explain import explain

            flags, call = self.options.flags, self.call.site.span()
            raise Problem(explain(build.tree, choice, flags, failure.finished, call)) from None

    def _scan(self, attempt: Attempt) -> Tree:
        path, preprocess, renderer = self.options.path, self.options.preprocess, self.renderer
        last = None if preprocess else renderer.history.scan_of(path)
        presumed, self._presumed = self._presumed, {}
        tree = last and refreshed(last, attempt.inputs, presumed)
        if tree is None:
            scope, env = attempt.scope, self.call.env
            around = Surroundings(
                attempt.inputs,
                env,
                lambda url, role, place: renderer.remotes.fetch(url, role, place, scope, env),
                self.call.ignore,
                preprocess,
            )
            tree = scan(path, around)
        if not preprocess:
            renderer.history.keep_scan(path, tree)
        return tree


def _output(tree: Tree, file: YamlFile) -> Output:
    try:
        return Output(file, [m for document in file.documents for m in document.rendered])
    except (YamlError, NotAnObject):
        from devloop.render.failures.files import unusable_output

        raise Problem(unusable_output(tree, file)) from None
