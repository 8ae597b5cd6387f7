"""`devloop down`: removing what the project deployed, dependents first."""

import asyncio
import functools
import itertools
import time
from dataclasses import replace

from devloop.cluster.api.client import Client
from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.entries import CustomDeploy, EmptyCall, Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.order import removal_rank
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.removal import Removal, Remover, how_to_consent, removal_diagnostics
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem, Report, listing
from devloop.drivers.cluster_session import has_kubectl
from devloop.drivers.departed import CustomDeploys
from devloop.drivers.registry import driver_for
from devloop.engine.one_off import opened
from devloop.manifests.generated import keep_in_use
from devloop.manifests.kinds import is_custom
from devloop.manifests.objects import Manifest, ObjectId, walk
from devloop.model.config import Config
from devloop.model.events import Action, Deployed, Log
from devloop.model.resources import UNCATEGORIZED, Resource

_WAIT_FOR_FINALIZERS = 60.0
_CUSTOM_RESOURCES, _WORKLOADS = 0, 2

# An object, a resource for its driver, or a custom deploy that only the record has.
Target = Entry | Resource | CustomDeploy


async def take_down(session: Session, config: Config, report: Report) -> list[Diagnostic]:
    if config.partial:
        message = (
            "the Devfile called exit(), so devloop cannot tell what to remove first, or at all"
        )
        raise Problem(Diagnostic("delete-failed", message, help="let it run to its end for `down`"))
    is_needed = any(resource.needs_cluster for resource in config.resources.values())
    # A Devfile with only local resources may have had others before, so a cluster at hand is asked.
    is_at_hand = has_kubectl() and not session.kube.refusal(config.allowed_contexts)
    try:
        if is_needed or is_at_hand:
            async with opened(session, config, report) as (client, owner, inventory):
                await inventory.recover()
                return await _Teardown(session, config, client, owner, inventory).run()
    except Problem as problem:
        if is_needed or problem.diagnostic.code != "cluster-unreachable":
            raise
        session.emit(Log(f"{problem.diagnostic.message}, which these resources do not need"))
    session.emit(Deployed(()))
    return []


class _Teardown:
    def __init__(
        self, session: Session, config: Config, client: Client, owner: Owner, inventory: Inventory
    ) -> None:
        self._session, self._config = session, config
        self._client, self._owner, self._inventory = client, owner, inventory
        self._deploys = CustomDeploys(client, owner, inventory, session)
        self._remover = Remover(client, owner)
        self._consent = session.settings.delete_data
        self._rendered: dict[ObjectId, Manifest] = {}
        self._problems: list[Diagnostic] = []
        self._depth = {UNCATEGORIZED: -1}
        for name, resource in config.resources.items():
            below = map(self._depth.__getitem__, resource.depends_on)
            self._depth.setdefault(name, 1 + max(below, default=-1))

    async def run(self) -> list[Diagnostic]:
        named, removals = self._config.named, []
        everything = [*await self._objects(), *self._resources()]
        targets = [target for target in everything if not named or _resource_of(target) in named]
        for (rank, _), group in itertools.groupby(sorted(targets, key=self._stage), self._stage):
            done = await self._remove(list(group), wait=rank <= _WORKLOADS)
            removals += done
            if rank == _CUSTOM_RESOURCES and any(removal.outcome == "failed" for removal in done):
                break  # a custom resource still needs its operator
        if not named:
            await self._inventory.drop(self._inventory.all(EmptyCall))
        await self._inventory.remove_empty_pages()
        shown = (removal for removal in removals if removal.outcome in ("deleted", "left"))
        self._session.emit(Deployed(tuple(Action(r.outcome, r.key, r.reason) for r in shown)))
        return self._problems + removal_diagnostics(removals, self._how_to_consent(removals))

    def _how_to_consent(self, removals: list[Removal]) -> str:
        consent = how_to_consent(self._session.settings)
        groups = {r.key.group for r in removals if r.outcome == "withheld" and is_custom(r.key)}
        roles = (m for m in self._config.objects.values() if m.id.kind in ("Role", "ClusterRole"))
        # A role for their API group shows that the project brings their operator.
        if any(isinstance(v, str) and v in groups for role in roles for _, v in walk(role.body)):
            return f"bring their operator back with `devloop ci`, then {consent} to `down`"
        return consent

    def _stage(self, target: Target) -> tuple[int, int]:
        rank = removal_rank(target.key) if isinstance(target, Entry) else _WORKLOADS
        return rank, -self._depth.get(_resource_of(target), 0)

    async def _objects(self) -> list[Entry]:
        """The record's, and the render's for their resources. Each is checked before deletion."""
        client, config = self._client, self._config
        marked = {**config.objects, **keep_in_use(config.objects, config.generated, {})[0]}
        found = {entry.key: entry for entry in self._inventory.applied}
        for resource in config.resources.values():
            for manifest in map(marked.__getitem__, resource.objects):
                if kind := await client.any_version_of(manifest.id, manifest.api_version):
                    key = client.resolve(manifest.id, kind)
                    found[key] = Entry.of(manifest, key, self._owner.variant, resource.name)
                    self._rendered[key] = manifest
        entries = list(found.values())
        elsewhere = sorted({e.key.namespace for e in entries if e.is_elsewhere(client.namespace)})
        if not elsewhere:
            return entries
        others = listing(elsewhere)
        message = f"this project also runs with --namespace {others}, so what they share stays"
        fix = f"run `devloop down --namespace {elsewhere[0]}` as well"
        self._problems.append(Diagnostic("deletion-withheld", message, help=fix))
        return [e for e in entries if e.by_default and e.key.namespace == client.namespace]

    def _resources(self) -> list[Resource | CustomDeploy]:
        config, recorded = self._config, self._deploys.recorded()
        may_have_run = {*config.enabled, *(deploy.resource for deploy in recorded)}
        return [
            *(resource for name, resource in config.resources.items() if name in may_have_run),
            *(deploy for deploy in recorded if deploy.resource not in config.custom_deploys),
        ]

    async def _remove(self, targets: list[Target], wait: bool) -> list[Removal]:
        removals = []
        for target in targets:
            if isinstance(target, Resource):
                await self._take_down(target)
            elif isinstance(target, CustomDeploy):
                show = functools.partial(self._show, target.resource)
                declared = Declaration.of(self._config)
                removals.append(
                    await self._deploys.take_down(target, declared, show, consent=self._consent)
                )
        entries = (target for target in targets if isinstance(target, Entry))
        removals += await asyncio.gather(*(self._remove_object(e, wait) for e in entries))
        finished = {removal.key for removal in removals if removal.is_final}
        await self._inventory.drop(
            entry for entry in self._inventory.applied if entry.key in finished
        )
        return removals

    async def _remove_object(self, entry: Entry, wait: bool) -> Removal:
        client, rendered = self._client, self._rendered.get(entry.key)
        removal = await self._remover.remove(entry, consent=self._consent, rendered=rendered)
        deadline = time.monotonic() + _WAIT_FOR_FINALIZERS
        kind = await client.any_version_of(entry.key, entry.api_version)
        while wait and kind and removal.outcome == "deleted":
            live = await client.get(kind.path_of(entry.key))
            if not (finalizers := live and live["metadata"].get("finalizers")):
                return replace(removal, reason="")
            if time.monotonic() > deadline:
                reason = f"{listing(finalizers)} did not finish; is its operator deployed?"
                return replace(removal, outcome="failed", reason=reason)
            await asyncio.sleep(0.1)
        return removal

    async def _take_down(self, resource: Resource) -> None:
        show = functools.partial(self._show, resource.name)
        try:
            await driver_for(resource).take_down(resource, self._deploys, show)
        except Problem as problem:
            self._problems.append(problem.diagnostic)

    async def _show(self, source: str, line: str) -> None:
        self._session.emit(Log(line, source))


def _resource_of(target: Target) -> str:
    return target.name if isinstance(target, Resource) else target.resource
