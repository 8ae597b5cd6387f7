"""What all the renders of one run share."""

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from devloop.diagnostics import Problem
from devloop.model.events import Emit
from devloop.model.settings import Settings
from devloop.process import Finished, Scope
from devloop.render.cache import Cache
from devloop.render.scan.remote import Remotes
from devloop.render.scan.tree import Tree
from devloop.toolchain.toolbox import OFFLINE, Toolbox

if TYPE_CHECKING:
    from devloop.render.reuse import Result
    from devloop.render.slices.slicer import Slicer

# Work by what it is for: a later piece replaces an earlier one.
Chores = dict[object, Callable[[Scope], None]]


class Renderer:
    def __init__(self, settings: Settings, emit: Emit) -> None:
        self.toolbox = Toolbox(emit, OFFLINE if settings.offline else "", settings.cache)
        self.remotes = Remotes(emit, settings.offline)
        self.cache = Cache(settings.cache)
        self.trees: dict[Path, Tree] = {}
        self.results: dict[Path, Result] = {}
        self.slicers: dict[str, Slicer] = {}
        # Brief work that can wait until the result is out, and is done before exit at the latest.
        self.chores: Chores = {}
        # Long work that is done only while nothing else is.
        self.checks: Chores = {}
        # Called, from any thread, when a check finds that a result already given out was wrong.
        self.on_retraction: Callable[[], None] = lambda: None
        self.has_been_wrong = False
        self._slots = threading.Semaphore((os.cpu_count() or 1) + 1)

    def forget(self) -> None:
        """Fetch, download and run again whatever is not known to be the same."""
        self.remotes.forget()
        self.cache.forget()
        self.trees.clear()
        self.results.clear()
        self.toolbox.failed_downloads.clear()

    def run(
        self,
        argv: Sequence[str | Path],
        scope: Scope,
        folder: Path,
        env: Mapping[str, str],
        *,
        idle: bool = False,
    ) -> Finished:
        if idle:
            nice = shutil.which("nice")
            return scope.run([nice, "-n", "19", *argv] if nice else argv, cwd=folder, env=env)
        with self._slots:
            # Go collects less often: about 20% faster, for twice the memory of a brief process.
            return scope.run(argv, cwd=folder, env={"GOGC": "400", **env})

    def save_caches(self) -> None:
        while self.chores:
            _do_first(self.chores, Scope())

    @property
    def has_idle_work(self) -> bool:
        return bool(self.chores or self.checks)

    def use_idle_time(self, scope: Scope) -> None:
        while work := self.chores or self.checks:
            _do_first(work, scope)


def _do_first(chores: Chores, scope: Scope) -> None:
    """A chore that is cancelled stays for the next time."""
    scope.check()
    for purpose, chore in list(chores.items())[:1]:
        with contextlib.suppress(Problem):  # a render will meet and report the same one
            chore(scope)
        if chores.get(purpose) is chore:
            chores.pop(purpose, None)
