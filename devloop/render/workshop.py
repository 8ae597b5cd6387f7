"""What all the renders of one run share."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from devloop.model.events import Emit
from devloop.model.settings import Settings
from devloop.process import Finished, Scope
from devloop.render.cache import Cache
from devloop.render.scan.remote import Remotes
from devloop.render.scan.tree import Tree
from devloop.toolchain.toolbox import OFFLINE, Toolbox


class Workshop:
    def __init__(self, settings: Settings, emit: Emit) -> None:
        self.toolbox = Toolbox(emit, OFFLINE if settings.offline else "", settings.cache)
        self.remotes = Remotes(emit, settings.offline)
        self.cache = Cache(settings.cache)
        self.trees: dict[Path, Tree] = {}
        # Work that can wait until the result is out, by what it is for: a later one replaces it.
        self.chores: dict[object, Callable[[Scope], None]] = {}
        self._slots = threading.Semaphore((os.cpu_count() or 1) + 1)

    def forget(self) -> None:
        """Fetch, download and run again whatever is not known to be the same."""
        self.remotes.forget()
        self.cache.forget()
        self.trees.clear()
        self.toolbox.failed_downloads.clear()

    def run(
        self, argv: Sequence[str | Path], scope: Scope, folder: Path, env: Mapping[str, str]
    ) -> Finished:
        with self._slots:
            # Go collects less often: about 20% faster, for twice the memory of a brief process.
            return scope.run(argv, cwd=folder, env={"GOGC": "400", **env})

    def do_chores(self, scope: Scope) -> None:
        while self.chores:
            purpose, chore = next(iter(self.chores.items()))
            chore(scope)
            if self.chores.get(purpose) is chore:
                del self.chores[purpose]
