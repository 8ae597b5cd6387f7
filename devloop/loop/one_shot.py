"""Single errands on the cluster: `down`, `diff` and the check for `doctor`."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from devloop.cluster.applier import Wanted
from devloop.cluster.client import ApiError, Client
from devloop.cluster.compare import compare
from devloop.cluster.connection import connected, find_kubectl
from devloop.cluster.order import removal_rank
from devloop.cluster.ownership import Owner
from devloop.cluster.record import Entry, Record
from devloop.cluster.removal import Removal, Remover, removal_diagnostics
from devloop.config.session import Session
from devloop.diagnostics import Diagnostic, Problem
from devloop.loop import commands
from devloop.loop.board import Board
from devloop.loop.object_unit import Restarts
from devloop.model.config import Config
from devloop.model.events import Action, Compared, Deployed, Log
from devloop.model.resources import UNCATEGORIZED, Resource

_PATIENCE = 3.0
_WAIT_FOR_FINALIZERS = 60.0


@contextlib.asynccontextmanager
async def _opened(session: Session, config: Config) -> AsyncIterator[tuple[Client, Owner, Record]]:
    if refusal := session.kube.refusal(config.context_allowed):
        raise Problem(replace(refusal, fatal=True))
    report = Board(session.emit).set
    kubectl = await find_kubectl(session.workshop.toolbox, report)
    async with connected(kubectl, session.kube, report, _PATIENCE) as client:
        owner = Owner.of(session.settings)
        record = Record(client, owner)
        record.other_homes = config.namespaces
        await record.read()
        yield client, owner, record


async def server_version(session: Session) -> str:
    """Only reads, so it needs no allowed context. Raises Problem."""
    report = Board(session.emit).set
    kubectl = await find_kubectl(session.workshop.toolbox, report)
    async with connected(kubectl, session.kube, report, patience=0.5) as client:
        with contextlib.suppress(ApiError):
            return str((await client.request("GET", "/version")).get("gitVersion"))
        return "of unknown version"


async def diff_with_cluster(session: Session, config: Config) -> tuple[Compared, list[Diagnostic]]:
    restarts = Restarts()
    wanted = [
        Wanted(restarts.tied(manifest, config, config.objects.__getitem__), "", config.origins[key])
        for key, manifest in config.objects.items()
    ]
    async with _opened(session, config) as (client, owner, record):
        changes, problems = await compare(client, owner, record, wanted, config)
    name = session.kube.name
    return Compared(
        f"context {name}", "cluster", "render", tuple(changes), failed=bool(problems)
    ), problems


async def take_down(session: Session, config: Config) -> list[Diagnostic]:
    named = session.settings.resources
    async with _opened(session, config) as (client, owner, record):
        entries = await _entries(client, owner, record, config)
        entries = [entry for entry in entries if not named or entry.resource in named]
        custom = [r for r in config.enabled.values() if r.task and r.task.delete]
        custom = [resource for resource in custom if not named or resource.name in named]

        depth: dict[str, int] = {UNCATEGORIZED: -1}
        for name, resource in config.resources.items():
            depth.setdefault(name, 1 + max(map(depth.__getitem__, resource.depends_on), default=-1))

        def stage(item: Entry | Resource) -> tuple[int, int]:
            if isinstance(item, Resource):
                return 2, -depth[item.name]
            return removal_rank(item.key), -depth.get(item.resource, 0)

        remover, removals, problems = Remover(client, owner, session.settings.delete_data), [], []
        everything: list[Entry | Resource] = [*entries, *custom]
        for (rank, _), group in itertools.groupby(sorted(everything, key=stage), stage):
            items = list(group)
            for deploy in (item for item in items if isinstance(item, Resource)):
                problems += await _run_delete_cmd(session, deploy)
            done = await asyncio.gather(*(remover.remove(e) for e in items if isinstance(e, Entry)))
            if rank <= 2:
                done = await asyncio.gather(*(_until_gone(client, removal) for removal in done))
            finished = {removal.entry.key for removal in done if removal.is_final}
            await record.drop([entry for entry in record.entries.values() if entry.key in finished])
            removals += done
            if any(removal.outcome == "failed" for removal in done) and rank == 0:
                break  # its operator is still needed
        await record.remove_if_empty()
    actions = (
        Action(r.outcome, r.entry.key, r.reason)
        for r in removals
        if r.outcome in ("deleted", "left")
    )
    session.emit(Deployed(tuple(actions)))
    return problems + removal_diagnostics(removals)


async def _entries(client: Client, owner: Owner, record: Record, config: Config) -> list[Entry]:
    """The record's, and the render's in case the record was lost. Each is checked before deletion."""
    found = {entry.key: entry for entry in record.entries.values()}
    for resource in config.resources.values():
        for manifest in map(config.objects.__getitem__, resource.objects):
            with contextlib.suppress(ApiError):
                if kind := await client.any_version_of(manifest.id, manifest.api_version):
                    key = client.resolve(manifest.id, kind)
                    found[key] = Entry(key, manifest.api_version, owner.variant, resource.name)
    return list(found.values())


async def _until_gone(client: Client, removal: Removal) -> Removal:
    key, deadline = removal.entry.key, time.monotonic() + _WAIT_FOR_FINALIZERS
    kind = (
        await client.any_version_of(key, removal.entry.api_version)
        if removal.outcome == "deleted"
        else None
    )
    while (
        kind
        and (live := await client.get(kind.path_of(key)))
        and live["metadata"].get("finalizers")
    ):
        if time.monotonic() > deadline:
            reason = f"its finalizers did not finish: {', '.join(live['metadata']['finalizers'])}"
            return replace(removal, outcome="failed", reason=reason)
        await asyncio.sleep(0.1)
    return removal


async def _run_delete_cmd(session: Session, resource: Resource) -> list[Diagnostic]:
    async def show(line: str) -> None:
        session.emit(Log(line, resource.name))

    assert resource.task and resource.task.delete
    try:
        await commands.run_command(resource, "delete_cmd", resource.task.delete, show)
    except Problem as problem:
        return [problem.diagnostic]
    return []
