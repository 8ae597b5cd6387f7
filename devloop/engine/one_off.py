"""Commands that use the cluster once: a connection for them, `diff`, and the check for `doctor`."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.api.connection import connected, find_kubectl
from devloop.cluster.apply.compare import compare
from devloop.cluster.apply.generated_values import outdated_warning, with_live_values
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.reconciler import Wanted
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem, Report
from devloop.drivers.desired import ConfigDigests
from devloop.model.config import Config
from devloop.model.events import Compared

_PATIENCE = 3.0


@contextlib.asynccontextmanager
async def opened(
    session: Session, config: Config, report: Report
) -> AsyncIterator[tuple[Client, Owner, Inventory]]:
    if refusal := session.kube.refusal(config.allowed_contexts):
        raise Problem(replace(refusal, fatal=True))
    kubectl = await find_kubectl(session.renderer.toolbox, report)
    async with connected(kubectl, session.kube, report, _PATIENCE) as client:
        owner = Owner.of(session.settings, client.namespace)
        inventory = Inventory(client, owner)
        inventory.other_homes = config.namespaces
        try:
            await inventory.read()
            yield client, owner, inventory
        except ApiError as error:
            message, fix = f"the cluster answered with an error: {error.message}", "try again"
            raise Problem(Diagnostic("cluster-unreachable", message, help=fix)) from None


async def server_version(session: Session, report: Report) -> str:
    """Only reads, so it needs no allowed context. Raises Problem."""
    kubectl = await find_kubectl(session.renderer.toolbox, report)
    async with connected(kubectl, session.kube, report, patience=0.5) as client:
        with contextlib.suppress(ApiError):
            return str((await client.request("GET", "/version")).get("gitVersion"))
        return "of unknown version"


async def diff_with_cluster(
    session: Session, config: Config, report: Report
) -> tuple[Compared, list[Diagnostic]]:
    async with opened(session, config, report) as (client, owner, inventory):
        config, outdated = await with_live_values(client, config)
        consent = "pass --delete-data to `up` or `ci`"
        report(with_live_values, [outdated_warning(each, config, consent) for each in outdated])
        digests, objects = ConfigDigests(), config.objects
        wanted = [
            Wanted(digests.marked(manifest, config, objects.__getitem__), "", config.origins[key])
            for key, manifest in objects.items()
        ]
        changes, problems = await compare(client, owner, inventory, wanted, config)
    name, failed = session.kube.name, any(problem.severity == "error" for problem in problems)
    return Compared(f"context {name}", "cluster", "render", tuple(changes), failed=failed), problems
