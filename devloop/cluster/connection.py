"""From a context to a client: finding kubectl and starting its proxy."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from devloop.cluster.client import Client, Report
from devloop.cluster.kubeconfig import KubeContext
from devloop.cluster.proxy import Proxy
from devloop.diagnostics import Problem
from devloop.process import Scope, in_thread
from devloop.toolchain.announce import announcements, mismatch
from devloop.toolchain.choice import Request
from devloop.toolchain.toolbox import Toolbox


async def find_kubectl(toolbox: Toolbox, report: Report) -> Path:
    scope = Scope()
    try:
        choosing = in_thread(lambda: toolbox.choose(Request("kubectl"), scope, os.environ))
        choice = await asyncio.wrap_future(choosing)
    finally:
        scope.cancel()
    if not choice.binary:
        raise Problem(mismatch(choice, None))
    report(find_kubectl, announcements(choice, toolbox, None))
    return choice.binary.path


@contextlib.asynccontextmanager
async def connected(
    kubectl: Path, context: KubeContext, report: Report, patience: float | None = None
) -> AsyncIterator[Client]:
    proxy = Proxy(kubectl, context)
    async with proxy.running():
        yield Client(proxy, report, patience)
