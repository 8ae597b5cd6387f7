"""From a context to a client: finding kubectl, starting its proxy, and describing the cluster."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.api.proxy import Proxy
from devloop.cluster.contexts.kubeconfig import KubeContext
from devloop.cluster.contexts.pinning import own_kubeconfig
from devloop.diagnostics import Problem, Report
from devloop.manifests.objects import dig
from devloop.model.destination import Destination
from devloop.process import Scope, children, environment, in_thread
from devloop.toolchain.announce import announcements, mismatch
from devloop.toolchain.choice import Request
from devloop.toolchain.toolbox import Toolbox


async def find_kubectl(toolbox: Toolbox, report: Report) -> Path:
    scope = Scope()
    try:
        choosing = in_thread(
            lambda: toolbox.choose(Request("kubectl"), scope, environment.current())
        )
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
    proxy = Proxy(kubectl, context, report)
    async with proxy.running():
        yield Client(proxy, report, patience)


async def destination_of(client: Client, registry_hosting: str) -> Destination:
    context, runtime, docker_host = client.proxy.context, "", ""
    product = context.locality.product
    if product and product.may_share_docker:
        runtime, docker_host = await asyncio.gather(_runtime(client), _docker_host())
    return Destination(
        context.cluster,
        context.name,
        client.proxy.kubectl,
        registry_hosting,
        product,
        context.is_local,
        own_kubeconfig(context),
        runtime,
        docker_host,
    )


async def _runtime(client: Client) -> str:
    try:
        nodes = await client.items("/api/v1/nodes", limit="1")
    except ApiError:
        return ""
    version = dig(nodes, 0, "status", "nodeInfo", "containerRuntimeVersion")
    return str(version or "").partition("://")[0]


async def _docker_host() -> str:
    argv = ["docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}"]
    try:
        finished = await children.run(argv)
    except OSError:
        return ""
    return "" if finished.code else finished.stdout.decode(errors="replace").strip()
