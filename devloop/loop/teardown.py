"""`devloop down`: removing what the project deployed, dependents first."""

import asyncio
import itertools
import time
from dataclasses import replace

from devloop.cluster.client import Client
from devloop.cluster.order import removal_rank
from devloop.cluster.ownership import Owner
from devloop.cluster.record import Entry, Record
from devloop.cluster.removal import Removal, Remover, removal_diagnostics
from devloop.config.session import Session
from devloop.diagnostics import Diagnostic, Problem, listing
from devloop.loop import commands
from devloop.loop.errands import opened
from devloop.model.config import Config
from devloop.model.events import Action, Deployed, Log
from devloop.model.resources import UNCATEGORIZED, Resource

_WAIT_FOR_FINALIZERS = 60.0
_WORKLOADS = 2


async def take_down(session: Session, config: Config) -> list[Diagnostic]:
    if config.partial:
        message = (
            "the Devfile called exit(), so devloop cannot tell what to remove first, or at all"
        )
        raise Problem(Diagnostic("delete-failed", message, help="let it run to its end for `down`"))
    depth: dict[str, int] = {UNCATEGORIZED: -1}
    for name, resource in config.resources.items():
        depth.setdefault(name, 1 + max(map(depth.__getitem__, resource.depends_on), default=-1))

    def stage(item: Entry | Resource) -> tuple[int, int]:
        if isinstance(item, Resource):
            return _WORKLOADS, -depth[item.name]
        return removal_rank(item.key), -depth.get(item.resource, 0)

    async with opened(session, config) as (client, owner, record):
        entries, problems = await _entries(client, owner, record, config)
        custom = (r for r in config.enabled.values() if r.task and r.task.delete)
        everything: list[Entry | Resource] = [
            *(entry for entry in entries if not config.named or entry.resource in config.named),
            *(deploy for deploy in custom if not config.named or deploy.name in config.named),
        ]
        remover, removals = Remover(client, owner, session.settings.delete_data), []
        for (rank, _), group in itertools.groupby(sorted(everything, key=stage), stage):
            items = list(group)
            for deploy in (item for item in items if isinstance(item, Resource)):
                problems += await _run_delete_cmd(session, deploy)
            done = await asyncio.gather(*(remover.remove(e) for e in items if isinstance(e, Entry)))
            if rank <= _WORKLOADS:
                done = await asyncio.gather(*(_until_gone(client, removal) for removal in done))
            finished = {removal.entry.key for removal in done if removal.is_final}
            await record.drop([entry for entry in record.entries.values() if entry.key in finished])
            removals += done
            if rank == 0 and any(removal.outcome == "failed" for removal in done):
                break  # a custom resource still needs its operator
        await record.remove_if_empty()
    shown = (removal for removal in removals if removal.outcome in ("deleted", "left"))
    session.emit(Deployed(tuple(Action(r.outcome, r.entry.key, r.reason) for r in shown)))
    return problems + removal_diagnostics(removals)


async def _entries(
    client: Client, owner: Owner, record: Record, config: Config
) -> tuple[list[Entry], list[Diagnostic]]:
    """The record's, and the render's in case the record was lost. Each is checked before deletion."""
    found = {entry.key: entry for entry in record.entries.values()}
    for resource in config.resources.values():
        for manifest in map(config.objects.__getitem__, resource.objects):
            if kind := await client.any_version_of(manifest.id, manifest.api_version):
                key = client.resolve(manifest.id, kind)
                found[key] = Entry.of(manifest, key, owner.variant, resource.name)
    elsewhere = sorted(
        {e.key.namespace for e in found.values() if e.is_elsewhere(client.namespace)}
    )
    if not elsewhere:
        return list(found.values()), []
    note = Diagnostic(
        "deletion-withheld",
        f"this project also runs with --namespace {listing(elsewhere)}, so what they share stays",
        help=f"run `devloop down --namespace {elsewhere[0]}` as well",
    )
    return [e for e in found.values() if e.by_default and e.key.namespace == client.namespace], [
        note
    ]


async def _until_gone(client: Client, removal: Removal) -> Removal:
    entry, deadline = removal.entry, time.monotonic() + _WAIT_FOR_FINALIZERS
    kind = await client.any_version_of(entry.key, entry.api_version)
    while kind and removal.outcome == "deleted":
        live = await client.get(kind.path_of(entry.key))
        if not (finalizers := live and live["metadata"].get("finalizers")):
            break
        if time.monotonic() > deadline:
            return replace(
                removal, outcome="failed", reason=f"{listing(finalizers)} did not finish"
            )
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
