"""One load of the Devfile: running it, and keeping its sources current until it must run again."""

import contextlib
import ctypes
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from devloop.devfile import python_children, python_io
from devloop.devfile.assemble import assemble
from devloop.devfile.context import Context, Exit, active
from devloop.devfile.errors import explain_exception
from devloop.devfile.modules import run_main
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem, merged
from devloop.model.config import Config
from devloop.process import Cancelled
from devloop.render.source import Source
from devloop.watch.inputs import Inputs
from devloop.watch.own_writes import OwnWrites


@dataclass(frozen=True)
class Outcome:
    # None if any diagnostic is an error.
    config: Config | None
    diagnostics: list[Diagnostic]


class Load:
    """`outcome` blocks in a worker thread, while the loop's thread calls the rest."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.context = Context(session, [session.settings.devfile.parent])
        self._evaluated = False
        self._thread: int | None = None
        self._error: Diagnostic | None = None
        self._partial = False
        # How long the next load should be held back, to see who is changing its inputs.
        self.hold = 0.0
        # File times lag the clock by up to a tick.
        self._began = time.time() - 0.005

    @property
    def sources(self) -> list[Source]:
        return list(self.context.sources)

    @property
    def inputs(self) -> list[Inputs]:
        return [self.context.inputs, *(source.attempt.inputs for source in self.sources)]

    @property
    def has_effects(self) -> bool:
        return self.context.changed_before_effects is not None

    def outcome(self) -> Outcome:
        if not self._evaluated:
            self._evaluate()
        found = [*self.context.notes, *([self._error] if self._error else [])]
        for source in self.sources:
            try:
                source.output()
            except Problem as problem:
                found.append(problem.diagnostic)
            found += source.attempt.notes
        config = None
        if all(diagnostic.severity != "error" for diagnostic in found):
            try:
                config = assemble(self.context, self._partial, found)
            except Problem as problem:
                found.append(problem.diagnostic)
        return Outcome(config, merged(found))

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
        for source in outdated:
            source.start()
        return True

    def cancel(self) -> None:
        self.context.scope.cancel()
        for source in self.sources:
            source.cancel()
        if (thread := self._thread) and not self.context.in_builtin:
            # The only way to stop `while True`.
            raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
            raise_in_thread(ctypes.c_ulong(thread), ctypes.py_object(Cancelled))

    def _evaluate(self) -> None:
        context = self.context
        context.pin()
        token = active.set(context)
        try:
            with python_io.tracking(context), python_children.guarding(context):
                self._thread = threading.get_ident()
                try:
                    run_main(context)
                finally:
                    self._thread = None
                    active.reset(token)
        except Exit:
            self._partial = True
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not error.code:
                self._partial = True
            else:
                self._error = explain_exception(error, context)
        finally:
            # However the load ended, what it set is guarded and what it allowed is not yet.
            self._session.pin(context.folder)
        self._settle_effects()
        if not self._error:
            self._session.allow(context.allowed_contexts)
            context.pin()
        self._evaluated = True

    def _settle_effects(self) -> None:
        context = self.context
        if context.changed_before_effects is None:
            self._session.own_writes = OwnWrites()
            return
        for source in self.sources:
            with contextlib.suppress(Problem):
                source.output()
        written = self.changed() - context.changed_before_effects
        # Rendering one of these again by itself would see the files as a later command left them.
        context.read_sources.update(source for source in self.sources if source.changed(written))
        # A temporary file that has gone again is nobody's save.
        self._accept(temporary := self._made_and_removed(written))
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

    def _made_and_removed(self, paths: set[Path]) -> set[Path]:
        states = {path: state for inputs in self.inputs for path, state in inputs.states().items()}
        gone = {path: states[path] for path in paths if path in states and not path.exists()}
        files = {path for path, state in gone.items() if state.changed_at >= self._began}
        return files | {path for path in gone if any(file.is_relative_to(path) for file in files)}

    def _accept(self, paths: set[Path]) -> None:
        for inputs in self.inputs if paths else []:
            inputs.accept(paths)
