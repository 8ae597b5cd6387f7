"""`kubectl proxy` on a private socket, which gives us kubectl's own authentication."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import urlsplit

from devloop.cluster.api.http import Pool
from devloop.cluster.contexts.kubeconfig import KubeContext
from devloop.cluster.contexts.pinning import own_kubeconfig
from devloop.process import children, groups
from devloop.process.files import private_folder

_RESTART_AFTER = 0.5
_LOG_PREFIX = re.compile(r"^[EWI]\d{4} \S+\s+\d+ \S+\] (Error while proxying request: )?|^error: ")


class Proxy:
    def __init__(self, kubectl: Path, context: KubeContext) -> None:
        self.kubectl, self.context = kubectl, context
        self.pool = Pool(private_folder() / "api")
        self.last_error = ""
        self.started = asyncio.Event()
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

    def take_up_new_login(self) -> None:
        self.context.refresh()
        if self._process and self._login != self.context.entries:
            groups.send(self._process.pid, signal.SIGTERM)

    async def _keep_running(self) -> None:
        # The default filter would refuse exec, and any pod or namespace with such a name.
        options = [f"--unix-socket={self.pool.socket}", "--reject-paths=^$"]
        argv = [str(self.kubectl), f"--context={self.context.name}", "proxy", *options]
        while True:
            self.pool.socket.unlink(missing_ok=True)
            self.pool.prefix = urlsplit(self.context.server).path.rstrip("/")
            self._login = dict(self.context.entries)
            try:
                env = {**os.environ, "KUBECONFIG": str(own_kubeconfig(self.context))}
                async with children.child(argv, env=env, merge_stderr=True) as self._process:
                    async for line in children.lines(children.chunks(self._process.stdout)):
                        if line.startswith("Starting to serve"):
                            self.started.set()
                        else:
                            self.last_error = _LOG_PREFIX.sub("", line)
                self.last_error = self.last_error or "kubectl proxy stopped"
            except OSError as error:
                self.last_error = f"kubectl cannot be run: {error.strerror}"
            self.started.set()
            await asyncio.sleep(_RESTART_AFTER)
