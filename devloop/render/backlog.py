"""Work that is put off until nobody is waiting for a result."""

import contextlib
from collections.abc import Callable, Hashable

from devloop.diagnostics import Problem
from devloop.process import Scope

Job = Callable[[Scope], None]


class Backlog:
    """Owns jobs by their purpose: a later job replaces an earlier one that has the same."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def put(self, purpose: Hashable, job: Job) -> None:
        self._jobs[purpose] = job

    def do_next(self, scope: Scope) -> None:
        """A job that is cancelled stays for the next time."""
        scope.check()
        waiting = list(self._jobs.items())
        if not waiting:
            return
        purpose, job = waiting[0]
        with contextlib.suppress(Problem):  # a render will meet and report the same one
            job(scope)
        if self._jobs.get(purpose) is job:
            self._jobs.pop(purpose, None)
