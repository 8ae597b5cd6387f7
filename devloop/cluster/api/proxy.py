"""`kubectl proxy` on a private socket, which gives us kubectl's own authentication."""

import asyncio
import contextlib
import re
import signal
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from devloop.cluster.api.http import Pool
from devloop.cluster.contexts.kubeconfig import KubeContext
from devloop.cluster.contexts.pinning import own_kubeconfig
from devloop.diagnostics import Diagnostic, Report
from devloop.process import children, environment, groups
from devloop.process.files import private_folder

_RESTART_AFTER = 0.5
_MENTION_AFTER = 3.0
_START_LIMIT = 10.0
_LOG_PREFIX = re.compile(r"^[EWI]\d{4} \S+\s+\d+ \S+\] (Error while proxying request: )?|^error: ")


class Proxy:
    """Owns the kubectl process, and starts it again whenever it stops or hangs before serving."""

    def __init__(self, kubectl: Path, context: KubeContext, report: Report) -> None:
        self.kubectl, self.context, self._report = kubectl, context, report
        self.pool = Pool(private_folder() / "api")
        self.last_error = ""
        # What to tell the user, if the last start ran out of time.
        self.hang = ""
        # Set after the first attempt to start, whatever came of it.
        self.tried = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._login = dict(context.entries)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_running())
        try:
            yield
        finally:
            self.pool.close()
            task.cancel()
            await asyncio.wait([task])

    @property
    def how_to_check(self) -> str:
        return f"run `kubectl --context={self.context.name} proxy` to see what it waits for"

    def take_up_new_login(self) -> None:
        self.context.refresh()
        if self._process and self._login != self.context.entries:
            groups.send(self._process.pid, signal.SIGTERM)

    async def _keep_running(self) -> None:
        limit = _START_LIMIT
        while True:
            try:
                await self._serve(limit)
                self.hang, self.last_error = "", self.last_error or "kubectl proxy stopped"
            except TimeoutError:
                self.hang = f"`kubectl proxy` did not start serving within {limit:.0f} s"
                limit *= 2  # it may only be slow
            except OSError as error:
                self.hang, self.last_error = "", f"kubectl cannot be run: {error.strerror}"
            self.tried.set()
            await asyncio.sleep(_RESTART_AFTER)

    async def _serve(self, start_limit: float) -> None:
        """Until kubectl ends. Raises TimeoutError if it is not serving within the limit."""
        # The default filter would refuse exec, and any pod or namespace with such a name.
        options = [f"--unix-socket={self.pool.socket}", "--reject-paths=^$"]
        argv = [str(self.kubectl), f"--context={self.context.name}", "proxy", *options]
        env = {**environment.current(), "KUBECONFIG": str(own_kubeconfig(self.context))}
        self.pool.socket.unlink(missing_ok=True)
        self.pool.prefix = urlsplit(self.context.server).path.rstrip("/")
        self._login = dict(self.context.entries)
        async with children.child(argv, env=env, merge_stderr=True) as self._process:
            output = children.lines(children.chunks(self._process.stdout))
            with self._mentioned_if_slow():
                async with asyncio.timeout(start_limit):
                    await self._until_serving(output)
            async for line in output:
                self.last_error = _LOG_PREFIX.sub("", line)

    async def _until_serving(self, output: AsyncIterator[str]) -> None:
        async for line in output:
            if line.startswith("Starting to serve"):
                self.hang = ""
                self.tried.set()
                return
            self.last_error = _LOG_PREFIX.sub("", line)

    @contextlib.contextmanager
    def _mentioned_if_slow(self) -> Iterator[None]:
        slow = Diagnostic(
            "kubectl-slow",
            "still waiting for `kubectl proxy` to start",
            notes=(f"it is {self.kubectl}",),
            help=self.how_to_check,
        )
        timer = asyncio.get_running_loop().call_later(_MENTION_AFTER, self._report, self, [slow])
        try:
            yield
        finally:
            timer.cancel()
            self._report(self, [])
