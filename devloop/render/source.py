"""A source of YAML that can be produced again on its own, without the Devfile."""

import contextlib
import threading
import time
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
from devloop.watch.own_writes import Judgement, OwnWrites

# Calls on the same folder share their evidence, and run in threads of their own.
_evidence_lock = threading.Lock()
# One call at a time is held back and run, or the writes of another's plugin would pass for saves.
_trial_lock = threading.Lock()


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
    """One go at a source's output, and what `produce` has recorded on the way."""

    scope: Scope = field(default_factory=Scope)
    inputs: Inputs = field(default_factory=Inputs)
    notes: list[Diagnostic] = field(default_factory=list)
    choice: Choice | None = None
    # To be done once the result is known to match its inputs.
    once_accepted: list[Callable[[], None]] = field(default_factory=list)
    # Files and folders that reach the output only once a command such as `helm dependency` has run.
    needs_packing: set[Path] = field(default_factory=set)
    # The evidence about a program that may write to the inputs. None where nothing of the kind runs.
    own_writes: OwnWrites | None = None


class Source:
    """Owns the current attempt and its result. A subclass says how to `produce` one."""

    # How the call reads in a status line.
    title = ""
    in_background = True

    def __init__(self, call: Call) -> None:
        self.call = call
        self.attempt = Attempt()
        self.future: Future[Output] = Future()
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
        attempt = self.attempt = Attempt()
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

    def needs_devfile(self) -> bool:
        """Whether something has changed that only a command in the Devfile can bring to the output."""
        return _awaits_packing(self.attempt)

    def _run(self, attempt: Attempt) -> Output:
        """A result counts only if nothing that it read was saved meanwhile."""
        result, judgement = self._run_once(attempt)
        with contextlib.ExitStack() as trial:
            is_on_trial = False
            while judgement.saves:
                if _awaits_packing(attempt):
                    # Another run would not help. The inputs go on showing the change to the watcher.
                    attempt.once_accepted.clear()
                    break
                if judgement.hold and not is_on_trial:
                    is_on_trial = trial.enter_context(_trial_lock)
                _hold_back(attempt, judgement)
                attempt.inputs, attempt.notes, attempt.once_accepted = Inputs(), [], []
                result, judgement = self._run_once(attempt)
        if isinstance(result, Problem):
            raise result
        self._accept(attempt, result)
        return result

    def _run_once(self, attempt: Attempt) -> tuple[Output | Problem, Judgement]:
        attempt.scope.check()
        began = time.monotonic()
        result: Output | Problem
        try:
            result = self.produce(attempt)
        except Problem as problem:
            result = Problem(at_call(problem.diagnostic, self.call.site.span()))
        return result, self._judge(attempt, time.monotonic() - began, isinstance(result, Output))

    def _judge(self, attempt: Attempt, seconds: float, succeeded: bool) -> Judgement:
        """Tell the saves made during a run from the run's own writes, and accept the latter."""
        inputs = attempt.inputs
        disturbed = inputs.disturbed()
        if attempt.own_writes is None:
            return Judgement(saves=frozenset(disturbed))
        with _evidence_lock:
            judgement = attempt.own_writes.judge(
                disturbed, seconds, inputs.existed, succeeded=succeeded
            )
        if judgement.own:
            inputs.accept(judgement.own)
            attempt.notes.append(
                Diagnostic(
                    "own-writes",
                    f"each run of {self.title} changes {judgement.written}, "
                    "so that does not render again",
                    self.call.site.span(),
                    notes=("it changed in every run, and never while the run was held back",),
                    help="have the plugin write elsewhere, or list the file in .tiltignore",
                )
            )
        return judgement

    def _accept(self, attempt: Attempt, output: Output) -> None:
        self._last_output = output
        secrets.spare(manifest.id.name for manifest in output.manifests)
        secrets.spare(manifest.id.namespace for manifest in output.manifests)
        for manifest in output.manifests:
            if manifest.id.kind == "Secret" and is_secret(manifest.body):
                secrets.learn_object(manifest.body)
        attempt.scope.check()
        while attempt.once_accepted:
            attempt.once_accepted.pop(0)()


def _hold_back(attempt: Attempt, judgement: Judgement) -> None:
    """Wait before the next run. What changes meanwhile is not the run's doing."""
    if not (attempt.own_writes and judgement.hold):
        return
    attempt.inputs.accept(attempt.inputs.disturbed())
    try:
        attempt.scope.sleep(judgement.hold)
    finally:
        with _evidence_lock:
            attempt.own_writes.saw_at_rest(attempt.inputs.disturbed())


def _awaits_packing(attempt: Attempt) -> bool:
    changed = attempt.inputs.changed() if attempt.needs_packing else ()
    return any(path.is_relative_to(root) for path in changed for root in attempt.needs_packing)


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
