"""The loop's connection to the cluster, made only where writing is allowed."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable, Iterable

from devloop.cluster.api.client import CONFIG_MAPS, ApiError, Client
from devloop.cluster.api.connection import connected, destination_of, find_kubectl
from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.applier import Applier
from devloop.cluster.apply.entries import CustomDeploy
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.pruner import Pruner
from devloop.cluster.apply.removal import Removal
from devloop.cluster.pods.watch import PodWatch
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem
from devloop.loop.custom_deploys import CustomDeploys
from devloop.loop.unit import Cluster, Shared
from devloop.manifests.objects import dig
from devloop.model.config import Config
from devloop.model.events import Action, Connected
from devloop.toolchain.toolbox import find_on_path

_RETRY_AFTER = 2.0


class Link:
    def __init__(
        self,
        session: Session,
        shared: Shared,
        declared: Callable[[], Declaration | None],
        on_action: Callable[[Action], None],
    ) -> None:
        self._session, self._shared = session, shared
        self._declared, self._on_action = declared, on_action
        self._task: asyncio.Task[None] | None = None
        self._config: Config | None = None
        self._loaded = asyncio.Event()
        self._has_failed = False
        # Why nothing can be applied now.
        self.obstacle = "connecting"
        # The proxy can start while the first render runs.
        if session.kube.is_local and find_on_path("kubectl", os.environ, []):
            self._task = shared.tasks.create_task(self._run())

    def update(self, config: Config) -> None:
        self._config = config
        self._loaded.set()
        refusal = self._session.kube.refusal(config.allowed_contexts)
        self._shared.board.set(self, [refusal] if refusal and config.needs_cluster else [])
        if refusal:
            self.obstacle = (
                "no cluster" if refusal.code == "no-cluster" else "the context is refused"
            )
            if self._task:
                self._task.cancel()
            self._task = self._shared.cluster = None
        elif self._task is None and (
            config.needs_cluster or find_on_path("kubectl", os.environ, [])
        ):
            self._task = self._shared.tasks.create_task(self._run())
        if cluster := self._shared.cluster:
            cluster.applier.services.inventory.other_homes = config.namespaces

    @property
    def is_connecting(self) -> bool:
        return bool(self._task and not self._shared.cluster and not self._has_failed)

    async def _run(self) -> None:
        while True:
            try:
                await self._connect()
            except* Problem as problems:
                problem = problems.exceptions[0]
                assert isinstance(problem, Problem)
                self.obstacle = problem.diagnostic.message
                self._report(self._run, [problem.diagnostic])
            await asyncio.sleep(_RETRY_AFTER)

    def _report(self, owner: object, diagnostics: Iterable[Diagnostic]) -> None:
        """A Devfile with only local resources has no use for a cluster that is down."""
        is_needed = self._config is not None and self._config.needs_cluster
        wanted = list(diagnostics)
        if (
            any(diagnostic.severity == "error" for diagnostic in wanted)
            and not self._shared.cluster
        ):
            self._has_failed = True
        if not is_needed:
            wanted = [d for d in wanted if d.code != "cluster-unreachable"]
        self._shared.board.set(owner, wanted)

    async def _connect(self) -> None:
        session, shared, context = self._session, self._shared, self._session.kube
        kubectl = await find_kubectl(session.renderer.toolbox, self._report)
        owner = Owner.of(session.settings, context.namespace)
        async with (
            connected(kubectl, context, self._report) as client,
            asyncio.TaskGroup() as tasks,
        ):
            inventory, hosting = (
                Inventory(client, owner),
                tasks.create_task(_registry_hosting(client)),
            )
            await inventory.read()
            await self._loaded.wait()
            assert self._config
            inventory.other_homes = self._config.namespaces
            if not inventory.items and inventory.other_homes:
                await inventory.read()
            applier = Applier(
                client,
                owner,
                inventory,
                session.settings,
                tasks,
                self._report,
                self._on_action,
                shared.on_change,
            )
            deploys = CustomDeploys(client, owner, inventory)

            async def take_down(deploy: CustomDeploy, declared: Declaration) -> Removal:
                show = functools.partial(shared.log, deploy.resource)
                return await deploys.take_down(deploy, declared, show, consent=True)

            pruner = Pruner(applier, self._declared, take_down)
            pods = PodWatch(client, tasks, shared.on_change)
            shared.images.connect(await destination_of(client, await hosting))
            shared.cluster = Cluster(client, applier, pruner, pods, deploys)
            self.obstacle = ""
            self._report(self._run, [])
            session.emit(Connected(context.name, context.namespace))
            shared.on_change()
            try:
                await pruner.run()
            finally:
                shared.cluster = None
                applier.want({})


async def _registry_hosting(client: Client) -> str:
    with contextlib.suppress(ApiError):
        found = await client.get(CONFIG_MAPS.path("kube-public", "local-registry-hosting"))
        return str(dig(found, "data", "localRegistryHosting.v1") or "")
    return ""
