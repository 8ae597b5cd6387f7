"""Running kustomize and helm without swamping the machine."""

import os
import shutil
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from devloop.process import Finished, Scope


class Runner:
    """Owns the limit on how many of them run at once."""

    def __init__(self) -> None:
        self._limit = threading.Semaphore((os.cpu_count() or 1) + 1)

    def run(
        self,
        argv: Sequence[str | Path],
        scope: Scope,
        folder: Path,
        env: Mapping[str, str],
        *,
        idle: bool = False,
    ) -> Finished:
        """An `idle` command runs at the lowest priority, and keeps no other waiting."""
        if idle:
            nice = shutil.which("nice")
            return scope.run([nice, "-n", "19", *argv] if nice else argv, cwd=folder, env=env)
        with self._limit:
            # Go collects less often: about 20% faster, for twice the memory of a brief process.
            return scope.run(argv, cwd=folder, env={"GOGC": "400", **env})
