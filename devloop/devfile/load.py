"""One load of the Devfile: running it, and keeping its sources current until it must run again."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from devloop import api
from devloop.devfile import python_children, python_io
from devloop.devfile.assemble import assemble
from devloop.devfile.builtins.cluster import Deployment
from devloop.devfile.context import Context, Exit, active
from devloop.devfile.errors import explain_exception
from devloop.devfile.interruption import Interruptible
from devloop.devfile.modules import run_main
from devloop.devfile.session import Session
from devloop.devfile.turns import Turn
from devloop.diagnostics import Diagnostic, Problem, merged, relative
from devloop.model.config import Config
from devloop.model.resources import Limits
from devloop.process import environment, in_thread, slow
from devloop.render.source import Source
from devloop.watch.inputs import Inputs
from devloop.watch.own_writes import OwnWrites

_API = {name: getattr(api, name) for name in api.__all__}
# File times lag the clock by up to a tick.
_CLOCK_TICK = 0.005


@dataclass(frozen=True)
class Outcome:
    # None if any diagnostic is an error.
    config: Config | None
    diagnostics: list[Diagnostic]


class Load:
    """Owns one evaluation of the Devfile, the sources that it started and the environment it left.

    `outcome` blocks in a worker thread, while other threads call the rest.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self.context = Context(session, [session.settings.devfile.parent])
        self._evaluated = False
        self._devfile = Interruptible(self.context)
        self._turn = Turn(self.context, self._devfile)
        # As the Devfile left them.
        self._variables: dict[str, str] = {}
        self._error: Diagnostic | None = None
        self._partial = False
        # How long the next load should be held back, to see who is changing its inputs.
        self.hold = 0.0
        self._began = 0.0

    @property
    def sources(self) -> list[Source]:
        return list(self.context.sources)

    @property
    def inputs(self) -> list[Inputs]:
        return [self.context.inputs, *(source.attempt.inputs for source in self.sources)]

    @property
    def has_effects(self) -> bool:
        return self.context.changed_before_effects is not None

    @property
    def limits(self) -> Limits:
        """What ci_settings() has declared so far, while the Devfile may still be running."""
        return self.context.state(Deployment).limits

    def outcome(self) -> Outcome:
        """Waits until no other load is running. Raises Cancelled after `cancel`."""
        session, context = self._session, self.context
        with self._turn.taken():
            # What the loop's children fall back on must be guarded too.
            if not session.guard.is_copy(os.environ.get("KUBECONFIG", "")):
                session.pin(context.folder)
            with environment.on_trial():
                if self._evaluated:
                    environment.become(self._variables)
                else:
                    environment.update(session.shadowed)
                    self._evaluate()
                outcome = self._collect()
                context.scope.check()
                if outcome.config is not None:
                    environment.keep()
                    session.shadowed = context.shadowed
            if outcome.config is None:
                session.pin(context.folder)  # what is allowed may have changed all the same
        return outcome

    def reads(self, real: Path) -> bool:
        return self.context.inputs.holds(real) or any(s.reads(real) for s in self.sources)

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        changed = self.context.changed(among)
        ignored = {path for path in changed if self.context.ignored(path)}
        ignored.discard(self._session.settings.devfile)
        self._accept(ignored)
        return changed - ignored

    def may_interrupt(self, changed: set[Path]) -> bool:
        """A Devfile that has begun to run commands is stopped only for an edit of its code."""
        edited = any(str(path) in self.context.code for path in changed)
        return self._evaluated or not self.has_effects or edited

    def refresh(self, changed: set[Path]) -> bool:
        """Start the outdated sources again. False if the Devfile itself has to run again."""
        if not self._evaluated or self._error or self.context.inputs.changed(changed):
            return False
        outdated = [source for source in self.sources if source.changed(changed)]
        if not self.context.read_sources.isdisjoint(outdated):
            return False
        if self.has_effects and any(source.needs_devfile() for source in outdated):
            return False
        for source in outdated:
            source.start()
        return True

    def cancel(self) -> None:
        """Does not wait. The next load's `outcome` does, for as long as it must."""
        if not self.context.scope.cancelled:
            self.context.scope.cancel()
            self._devfile.interrupt()
        for source in self.sources:
            source.cancel()

    def _collect(self) -> Outcome:
        found = [*self.context.notes, *([self._error] if self._error else [])]
        for source in self.sources:
            try:
                self.context.output_of(source)
            except Problem as problem:
                found.append(problem.diagnostic)
            found += source.attempt.notes
        config = None
        if all(diagnostic.severity != "error" for diagnostic in found):
            try:
                # It calls the Devfile's workload_to_resource_function.
                config = self._devfile.run(lambda: assemble(self.context, self._partial, found))
            except Problem as problem:
                found.append(problem.diagnostic)
        return Outcome(config, merged(found))

    def _evaluate(self) -> None:
        context = self.context
        self._began = time.time() - _CLOCK_TICK
        context.pin()
        try:
            with (
                self._naming_slow_line(),
                python_io.tracking(context),
                python_children.guarding(context),
            ):
                token = active.set(context)
                try:
                    self._devfile.run(lambda: run_main(context, _API))
                finally:
                    active.reset(token)
        except Exit:
            self._partial = True
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not error.code:
                self._partial = True
            else:
                self._error = explain_exception(error, context)
        context.in_builtin = True  # from here on, the Devfile's code runs only when called
        context.scope.check()  # the Devfile may have caught its interruption
        self._settle_effects()
        if not self._error:
            self._session.allow(context.allowed_contexts)
            context.pin()
        self._variables = dict(os.environ)
        self._evaluated = True

    @contextlib.contextmanager
    def _naming_slow_line(self) -> Iterator[None]:
        """For plain Python. A builtin names the command that it waits for."""
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(slow.AFTER) and not self.context.scope.cancelled:
                if self._devfile.is_in_plain_python() and (place := self._devfile.place()):
                    slow.report(f"{relative(place.path)}:{place.line}")
                    return

        in_thread(watch)
        try:
            yield
        finally:
            finished.set()

    def _settle_effects(self) -> None:
        context = self.context
        if context.changed_before_effects is None:
            self._session.own_writes = OwnWrites()
            return
        for source in self.sources:
            with contextlib.suppress(Problem):
                context.output_of(source)
        written = self.changed() - context.changed_before_effects
        # Rendering one of these again by itself would see the files as a later command left them.
        context.read_sources.update(source for source in self.sources if source.changed(written))
        # A temporary file that has gone again is nobody's save.
        self._accept(temporary := self._made_and_removed(written))
        self._forget_own_writes_if_edited(written)
        judgement = self._session.own_writes.judge(
            written - temporary,
            time.time() - self._began,
            lambda path: any(inputs.existed(path) for inputs in self.inputs),
            succeeded=self._error is None,
        )
        self.hold = judgement.hold
        if judgement.own:
            self._accept(set(judgement.own))
            context.notes.append(
                Diagnostic(
                    "own-writes",
                    f"each load changes {judgement.written} after reading it, so that does not reload",
                    help="write the file before it is read or watched, or list it in .tiltignore",
                )
            )

    def _forget_own_writes_if_edited(self, written: set[Path]) -> None:
        """What other code wrote says nothing about this code. Generated code is not an edit."""
        session, started = self._session, self._began + _CLOCK_TICK
        generated = {p for p, s in self.context.inputs.states().items() if s.changed_at > started}
        code = {
            name: text
            for name, text in dict(self.context.code).items()
            if Path(name) not in generated and Path(name) not in written
        }
        if any(session.code.get(name, text) != text for name, text in code.items()):
            session.own_writes = OwnWrites()
        session.code = code

    def _made_and_removed(self, paths: set[Path]) -> set[Path]:
        states = {path: state for inputs in self.inputs for path, state in inputs.states().items()}
        gone = {path: states[path] for path in paths if path in states and not path.exists()}
        files = {path for path, state in gone.items() if state.changed_at >= self._began}
        return files | {path for path in gone if any(file.is_relative_to(path) for file in files)}

    def _accept(self, paths: set[Path]) -> None:
        for inputs in self.inputs if paths else []:
            inputs.accept(paths)
