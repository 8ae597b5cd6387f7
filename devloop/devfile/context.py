"""The state of one evaluation, which the builtins read and add to."""

import contextlib
import contextvars
import linecache
import os
import sys
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem
from devloop.diagnostics.call_site import CallSite
from devloop.model.events import Log
from devloop.process import Scope, groups
from devloop.process.files import cache_folder
from devloop.process.termination import Marked
from devloop.render.missing import unreadable
from devloop.render.source import Call, Output, Source
from devloop.watch.inputs import Ignore, Inputs, is_scratch

T = TypeVar("T")

_PACKAGE = Path(__file__).parent.parent
_NOT_THE_USERS = (
    f"{_PACKAGE}{os.sep}",
    f"{_PACKAGE.parent / 'extensions'}{os.sep}",
    f"{Path(contextlib.__file__).parent}{os.sep}",
    "<",
)


class Exit(BaseException):
    """exit(): the evaluation ends here, successfully."""


@dataclass(eq=False)
class Context:
    session: Session
    # Relative paths start at the folder of the file whose top level is running.
    folders: list[Path]
    scope: Scope = field(default_factory=Scope)
    inputs: Inputs = field(default_factory=Inputs)
    sources: list[Source] = field(default_factory=list)
    # The sources whose content the Devfile has seen, so that a change must run it again.
    read_sources: set[Source] = field(default_factory=set)
    notes: list[Diagnostic] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    ignores: list[Ignore] = field(default_factory=list)
    # What had changed before the first command or write, if there has been one.
    changed_before_effects: set[Path] | None = None
    in_builtin: bool = False
    allowed_contexts: set[str] = field(default_factory=set)
    # For each variable that is set for this load alone, what it was before. None if unset.
    shadowed: dict[str, str | None] = field(default_factory=dict)
    # What plain Python has opened and started, to be ended if the load is interrupted.
    sockets: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)
    mark: Marked = field(default_factory=groups.new_mark)
    has_marked_children: bool = False
    _state: dict[type, Any] = field(default_factory=dict)

    def state(self, family: type[T]) -> T:
        """What one family of builtins has declared so far."""
        if family not in self._state:
            self._state.setdefault(family, family())  # another thread may be asking too
        found: T = self._state[family]
        return found

    @property
    def folder(self) -> Path:
        return self.folders[-1]

    def path(self, written: str | os.PathLike[str]) -> Path:
        return Path(os.path.normpath(self.folder / written))

    def ignored(self, path: Path, is_folder: bool = False) -> bool:
        return any(rule(path, is_folder) for rule in self.ignores)

    def unwatched(self, path: Path, is_folder: bool) -> bool:
        is_output = path == self.session.settings.output
        return is_output or is_scratch(path) or self.ignored(path, is_folder)

    def read(self, path: Path) -> bytes | None:
        """Watches the path. None if it does not exist."""
        state = self.inputs.add(path)
        if state.kind not in ("file", "absent"):
            raise Problem(unreadable(path, state, self.site().span()))
        return state.data

    def require(self, path: Path) -> bytes:
        if (data := self.read(path)) is None:
            raise Problem(unreadable(path, self.inputs.add(path), self.site().span(), self.folder))
        return data

    def site(self) -> CallSite:
        """The innermost call in the user's own files."""
        frame: FrameType = sys._getframe()
        while frame.f_back and not is_users(frame.f_code):
            frame = frame.f_back
        return self.site_of(frame.f_code, frame.f_lasti)

    def site_of(self, code: CodeType, offset: int) -> CallSite:
        name = code.co_filename
        if name not in self.code:
            linecache.checkcache(name)
            self.code[name] = "".join(linecache.getlines(name))
        return CallSite(code, offset, self.code[name])

    def call(self) -> Call:
        # Plain Python may have set it.
        if not self.session.guard.is_copy(os.environ.get("KUBECONFIG", "")):
            self.pin()
        return Call(self.site(), self.folder, dict(os.environ), self.unwatched)

    def pin(self) -> None:
        """Guard the KUBECONFIG that is now set, allowing what this load has allowed so far."""
        self.session.pin(self.folder, self.allowed_contexts)

    def has_refused_context(self, env: Mapping[str, str]) -> bool:
        """Whether the user's files behind this environment have one."""
        current = self.session.guard.context_of(env, self.folder)
        named = (each for each in (current, *current.others) if each.name)
        return any(each.refusal(self.allowed_contexts) for each in named)

    def start(self, source: Source, *, here: bool = False) -> None:
        self.sources.append(source)
        self.scope.check()
        source.start(here=here)
        if self.scope.cancelled:  # meanwhile, and so without reaching this render
            source.cancel()

    def output_of(self, source: Source) -> Output:
        """A cancelled load does not wait for a render to notice."""
        self.scope.result_of(source.future)
        return source.output()

    def shadow(self, name: str) -> None:
        """The variable is about to be set, and the next load must not inherit that."""
        self.shadowed.setdefault(name, os.environ.get(name))

    def before_effect(self) -> None:
        """A command or a write may change what earlier calls read, so they finish first."""
        for source in self.sources:
            self.output_of(source)
        if self.changed_before_effects is None:
            self.changed_before_effects = self.changed()

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        found = self.inputs.changed(among)
        return found.union(*(source.changed(among) for source in list(self.sources)))

    def log(self, text: str, source: str = "") -> None:
        for line in text.split("\n"):
            self.session.emit(Log(line, source))


def is_devloops(code: CodeType) -> bool:
    return code.co_filename.startswith(f"{_PACKAGE}{os.sep}")


def is_users(code: CodeType) -> bool:
    name = code.co_filename
    if name.startswith(_NOT_THE_USERS) or "site-packages" in name:
        return False
    return not name.startswith(str(cache_folder("extensions")))


active: contextvars.ContextVar[Context] = contextvars.ContextVar("devloop context")
