"""A source of YAML that can be produced again on its own, without the Devfile."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, Span, relative
from devloop.diagnostics.call_site import CallSite
from devloop.manifests.generated import Sighting, Twin
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import FieldPath, Manifest, identify
from devloop.manifests.yaml_file import YamlFile
from devloop.process import Scope, in_thread
from devloop.render.missing import unreadable
from devloop.render.scan.tree import yaml_file
from devloop.toolchain.choice import Choice
from devloop.watch.inputs import Ignore, Inputs, is_scratch
from devloop.watch.writers import OwnWrites


@dataclass(frozen=True)
class Call:
    """What a builtin captured when it was called."""

    site: CallSite
    folder: Path
    env: Mapping[str, str]
    ignore: Ignore = is_scratch


@dataclass(frozen=True)
class Output:
    # Holding the file keeps its parsed documents for the next render to share.
    file: YamlFile
    manifests: list[Manifest]
    # The values that a second render of the same input gave differently.
    twins: Mapping[Sighting, Twin] = field(default_factory=dict)


@dataclass
class Attempt:
    scope: Scope
    inputs: Inputs = field(default_factory=Inputs)
    notes: list[Diagnostic] = field(default_factory=list)
    choice: Choice | None = None
    # To be done once the result is known to match its inputs.
    once_accepted: list[Callable[[], None]] = field(default_factory=list)


class Source:
    # How the call reads in a status line.
    title = ""
    in_background = True

    def __init__(self, call: Call) -> None:
        self.call = call
        self.attempt = Attempt(Scope())
        self.future: Future[Output] = Future()
        self._own_writes = OwnWrites()
        # Held so that the next render can share its parsed documents.
        self._last_output: Output | None = None

    def produce(self, attempt: Attempt) -> Output:
        raise NotImplementedError

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        return self.call.site.span()

    def definitions(self, manifest: Manifest) -> list[Span]:
        """Every place that may define an object of this kind and name."""
        file = self.output().file
        same = (p for p in file.of_kind(manifest.id.kind) if identify(p.value) == manifest.id)
        return [place.at("metadata", "name").span() for place in same if file.path.is_file()]

    def start(self, *, here: bool = False) -> None:
        self.cancel()
        attempt = self.attempt = Attempt(Scope())
        if self.in_background and not here:
            self.future = in_thread(lambda: self._run(attempt))
            return
        self.future = Future()
        try:
            self.future.set_result(self._run(attempt))
        except Problem as problem:
            self.future.set_exception(problem)
        except BaseException:
            # From a preprocess function. The Devfile fails with it, and there is nothing to wait for.
            self.future.set_result(Output(YamlFile(self.call.folder, b""), []))
            raise

    def cancel(self) -> None:
        self.attempt.scope.cancel()

    def output(self) -> Output:
        return self.future.result()

    def reads(self, path: Path) -> bool:
        return self.attempt.inputs.holds(path)

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        # While a plugin or helm runs, a change near it may be its own doing.
        return self.attempt.inputs.changed(among, trees=self.future.done())

    def _run(self, attempt: Attempt) -> Output:
        """A result counts only if nothing that it read was written meanwhile."""
        while True:
            attempt.scope.check()
            try:
                output = self.produce(attempt)
            except Problem as problem:
                if self._undisturbed(attempt):
                    raise Problem(at_call(problem.diagnostic, self.call.site.span())) from None
            else:
                if self._undisturbed(attempt):
                    self._last_output = output
                    secrets.spare(manifest.id.name for manifest in output.manifests)
                    secrets.spare(manifest.id.namespace for manifest in output.manifests)
                    for manifest in output.manifests:
                        if manifest.id.kind == "Secret" and is_secret(manifest.body):
                            secrets.learn_object(manifest.body)
                    attempt.scope.check()
                    while attempt.once_accepted:
                        attempt.once_accepted.pop(0)()
                    return output
            attempt.inputs, attempt.notes, attempt.once_accepted = Inputs(), [], []

    def _undisturbed(self, attempt: Attempt) -> bool:
        disturbed = attempt.inputs.disturbed()
        own = self._own_writes.blame(disturbed - attempt.inputs.files.keys())
        attempt.inputs.accept(own)
        return disturbed <= own


class FileSource(Source):
    in_background = False

    def __init__(self, call: Call, path: Path) -> None:
        super().__init__(call)
        self.path = path
        self.title = relative(path)

    def produce(self, attempt: Attempt) -> Output:
        state = attempt.inputs.add(self.path)
        if state.kind != "file":
            raise Problem(unreadable(self.path, state, self.call.site.span()))
        file = yaml_file(self.path, state)
        return Output(file, file.manifests)

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        return locate_in(self.output().file, manifest, field)


def at_call(diagnostic: Diagnostic, call: Span) -> Diagnostic:
    """Cite the call too. It comes first if the fault is in text that is no file, named `(...)`."""
    if diagnostic.span and diagnostic.span.path.name.startswith("("):
        return replace(diagnostic, span=call, related=diagnostic.spans)
    return diagnostic.citing(call.labelled("from this call"))


def locate_in(file: YamlFile, manifest: Manifest, field: FieldPath) -> Span | None:
    places = [
        p for p in file.of_kind(manifest.id.kind) if p.get("metadata.name") == manifest.id.name
    ]
    for place in [place for place in places if place.value is manifest.body] or places:
        if not field:
            return place.at("metadata", "name").span()
        return place.nearest(manifest.body, field).key_span()
    return None
