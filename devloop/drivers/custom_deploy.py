"""The driver of a k8s_custom_deploy: its apply_cmd, and the objects that this prints."""

import asyncio
import contextlib
import functools
from pathlib import Path

from devloop.cluster.api.client import ApiError, Client, Kind
from devloop.cluster.api.informer import Informer
from devloop.cluster.readiness import has_finished, has_readiness
from devloop.diagnostics import Problem
from devloop.drivers import commands
from devloop.drivers.base import Driver, Pending, Progress, Runtime
from devloop.drivers.departed import CustomDeploys
from devloop.drivers.rollout import Rollout, TrackedObject
from devloop.drivers.watched_command import WatchedCommand
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import Manifest, Object, ObjectId
from devloop.manifests.workloads import is_workload
from devloop.manifests.yaml_file import YamlFile
from devloop.model.resources import CustomDeploySpec, Resource
from devloop.process.children import OnLine


class CustomDeployDriver(Driver):
    """Owns the watches on what the command applied, since that has no label of ours."""

    def __init__(self, resource: Resource, runtime: Runtime) -> None:
        super().__init__(resource, runtime)
        self._command = WatchedCommand(resource, runtime)
        self._rollout = Rollout(resource.name, runtime)
        self._show = functools.partial(runtime.log, resource.name)
        # None until its first run.
        self._references: list[str] | None = None
        # As the command printed them, and as they were last seen in the cluster, if at all.
        self._printed: list[ObjectId] = []
        self._applied: dict[ObjectId, tuple[Kind, Object | None]] = {}
        self._watches: dict[tuple[Kind, str], tuple[Informer, asyncio.Task[None]]] = {}

    @property
    def _spec(self) -> CustomDeploySpec:
        assert isinstance(self.resource.spec, CustomDeploySpec)
        return self.resource.spec

    @property
    def pending(self) -> Pending:
        if self._command.has_changes:
            return Pending.CHANGES
        is_same = self._references in (None, self._runtime.references(self.resource))
        return Pending.NOTHING if is_same else Pending.NEW_IMAGE

    @property
    def is_updating(self) -> bool:
        return self._command.is_running

    @property
    def obstacle(self) -> str:
        return self._runtime.cluster.obstacle

    @property
    def progress(self) -> Progress:
        if self._command.is_running:
            return Progress("updating", str(self._spec.apply_cmd))
        if self._command.failure:
            return Progress("failed", self._command.failure)
        progress = self._rollout.progress
        return Progress("ready", "done") if progress.state == "ready" else progress

    def configure(self, resource: Resource) -> None:
        old, self.resource = self._spec, resource
        is_edited = (old.apply_cmd, old.delete_cmd, old.deps) != (
            self._spec.apply_cmd,
            self._spec.delete_cmd,
            self._spec.deps,
        )
        variables = self._spec.apply_cmd.named_variables()
        self._command.configure(resource, self._spec.deps, variables, is_edited=is_edited)
        self._claim_objects()

    def update(self, *, again: bool) -> None:
        self._references = self._runtime.references(self.resource)
        self._command.start(functools.partial(self._deploy, self._references))

    def supersede(self) -> None:
        self._command.supersede()

    def observe(self) -> None:
        self._claim_objects()
        if self._references is not None and (connection := self._runtime.cluster.connection):
            objects = list(map(self._tracked, self._applied))
            self._rollout.observe(connection, self.resource, self._spec.pods, objects)

    def close(self) -> None:
        self._command.close()
        self._rollout.close()
        self._watch(None, set())
        self._runtime.cluster.claim(self.resource.name, [])

    @classmethod
    async def take_down(cls, resource: Resource, deploys: CustomDeploys, show: OnLine) -> None:
        assert isinstance(resource.spec, CustomDeploySpec)
        await commands.run_command(resource, "delete_cmd", resource.spec.delete_cmd, show)
        await deploys.forget(resource.name)

    def _claim_objects(self) -> None:
        """An object that has moved here from the render must not be pruned meanwhile."""
        resource, command = self.resource, self._command
        will_start = resource.auto_init and self._references is None
        will_run = will_start or (command.has_changes and not resource.manual)
        is_unknown = will_run or command.is_running or command.failure
        self._runtime.cluster.claim(resource.name, None if is_unknown else self._printed)

    async def _deploy(self, references: list[str]) -> None:
        resource, spec = self.resource, self._spec
        if (connection := self._runtime.cluster.connection) is None:
            raise commands.failure(resource, "apply_cmd", "has no cluster to run against")
        deploy = await connection.custom_deploys.remember(resource.name, spec)
        env = {f"TILT_IMAGE_{index}": image for index, image in enumerate(references)}
        output = await commands.run_command(
            resource, "apply_cmd", spec.apply_cmd, self._show, env, self._command.background
        )
        await connection.custom_deploys.remember_command(deploy, spec)
        try:
            manifests = YamlFile(Path("(output)"), output).manifests
        except Problem:
            what = "did not print the objects that it applied as YAML"
            raise commands.failure(resource, "apply_cmd", what) from None
        found = await asyncio.gather(*(_find(connection.client, each) for each in manifests))
        self._printed = [manifest.id for manifest in manifests]
        self._applied = {key: (kind, live) for key, kind, live in filter(None, found)}
        judged = {key: pair for key, pair in self._applied.items() if has_readiness(key)}
        self._watch(connection.client, {(kind, key.namespace) for key, (kind, _) in judged.items()})
        for key, (kind, live) in judged.items():
            if live:
                self._watches[kind, key.namespace][0].put(live)
        lives = [live for _, live in self._applied.values() if live]
        await connection.custom_deploys.remember_objects(deploy, lives)

    def _watch(self, client: Client | None, wanted: set[tuple[Kind, str]]) -> None:
        for place in self._watches.keys() - wanted:
            self._watches.pop(place)[1].cancel()
        for place in wanted - self._watches.keys():
            assert client
            informer = Informer(client, *place, functools.partial(self._on_change, place[0]), True)
            self._watches[place] = (informer, self._runtime.tasks.create_task(informer.run()))

    def _on_change(self, kind: Kind, old: Object | None, new: Object | None) -> None:
        metadata = (new or old or {})["metadata"]
        if (key := kind.key(metadata.get("namespace", ""), metadata["name"])) in self._applied:
            # A Job that is cleaned up goes on counting as it ended.
            self._applied[key] = (kind, old if old and not new and has_finished(key, old) else new)
            self._runtime.on_change()

    def _tracked(self, key: ObjectId) -> TrackedObject:
        _, live = self._applied[key]
        return TrackedObject(key, live, is_workload(key), lambda _: self.resource.where())


async def _find(client: Client, manifest: Manifest) -> tuple[ObjectId, Kind, Object | None] | None:
    if is_secret(manifest.body):
        secrets.learn_object(manifest.body)
    kind, live = None, None
    with contextlib.suppress(ApiError):
        if kind := await client.kind(manifest.api_version, manifest.id.kind):
            live = await client.get(kind.path_of(client.resolve(manifest.id, kind)))
    return (client.resolve(manifest.id, kind), kind, live) if kind else None
