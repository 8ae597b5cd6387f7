"""Waiting for a reason to look at some inputs again: a file event, or a sweep in case one was lost."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from devloop.diagnostics import Diagnostic, Report
from devloop.watch.inputs import Inputs
from devloop.watch.watcher import Watcher

_SWEEP = 1.0
_SWEEP_WITHOUT_WATCHES = 0.25
# A sweep waits this many times as long as it took, which holds idle CPU under half a percent.
_REST = 250


class Changes:
    def __init__(
        self, project: Path, report: Report, inputs: Callable[[], Iterable[Inputs]]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._set, self._inputs = report, inputs
        self._woken = asyncio.Event()
        self._watcher = Watcher(project, self.wake)
        self._busy_since = time.thread_time()
        self._rewatch: asyncio.Future[None] | None = None
        # The paths of the events behind the last `wait`: the first places to look, not the only ones.
        self.hinted: set[Path] = set()

    def wake(self) -> None:
        """From any thread."""
        if not self._woken.is_set():
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._woken.set)

    async def wait(self, at_most: float | None = None) -> bool:
        """True if it was woken, False if the time ran out."""
        cost = time.thread_time() - self._busy_since
        sweep = _SWEEP_WITHOUT_WATCHES if self._watcher.exhausted else _SWEEP
        sweep = min(max(sweep, cost * _REST * sweep), 8 * sweep)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(at_most or sweep, sweep)):
                await self._woken.wait()
        woken = self._woken.is_set()
        self._woken.clear()
        self.hinted = self._watcher.take_hinted()
        self._busy_since = time.thread_time()
        return woken

    def rewatch(self) -> None:
        """Bring the watches in line with the inputs, off the loop's thread."""
        if self._rewatch is None or self._rewatch.done():
            inputs = list(self._inputs())
            self._rewatch = self._loop.run_in_executor(None, self._watcher.watch, inputs)
            self._rewatch.add_done_callback(self._report)

    def close(self) -> None:
        self._watcher.close()

    def _report(self, finished: asyncio.Future[None]) -> None:
        if not finished.cancelled():
            finished.result()
        limit = Diagnostic(
            "watch-limit",
            "the system has run out of file watches, so devloop polls instead",
            help="raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl",
        )
        self._set(self, [limit] if self._watcher.exhausted else [])
