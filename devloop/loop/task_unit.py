"""A resource that runs commands: a local_resource or a k8s_custom_deploy."""

import asyncio
import contextlib
import functools
from pathlib import Path

from devloop.cluster.api.client import ApiError
from devloop.cluster.marks import uid
from devloop.diagnostics import Problem
from devloop.loop import commands
from devloop.loop.resource_pods import newest_revision, pods_are_ready
from devloop.loop.server import serve
from devloop.loop.unit import Shared, Unit
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import Object, ObjectId
from devloop.manifests.workloads import is_workload
from devloop.manifests.yaml_file import YamlFile
from devloop.model.command import Command
from devloop.model.events import ResourceState
from devloop.model.resources import Resource, Task
from devloop.watch.inputs import Inputs
from devloop.watch.writers import OwnWrites


class TaskUnit(Unit):
    def __init__(self, resource: Resource, shared: Shared) -> None:
        super().__init__(resource, shared)
        self.inputs = Inputs()
        self._own_writes = OwnWrites()
        self._show = functools.partial(shared.log, resource.name)
        self._running: asyncio.Task[None] | None = None
        self._server: asyncio.Task[None] | None = None
        # What it last ran with, or would have.
        self._recipe: tuple[Task, list[str]] | None = None
        self._failure = self._unready = ""
        # Of a custom deploy: the uid of each object that it applied, and whether any runs pods.
        self._applied: list[str] = []
        self._has_pods = False
        self.objects: list[ObjectId] = []

    @property
    def task(self) -> Task:
        assert self.resource.task
        return self.resource.task

    @property
    def is_running(self) -> bool:
        return self._running is not None and not self._running.done()

    @property
    def blocks_others(self) -> bool:
        return self.task.exclusive and bool(self.task.update) and self.is_running

    @property
    def may_apply_more(self) -> bool:
        return bool(self.task.delete and (self.is_running or self.is_due or self._failure))

    def advance(self) -> None:
        references = [self.shared.images.state(name).reference for name in self.resource.images]
        if self._recipe is None and not self.is_due:
            self.shared.tasks.create_task(self._note_files())
        self.changed |= self._recipe not in (None, (self.task, references))
        self._recipe = (self.task, references)
        if self.is_due and not (self.held or self.is_running) and self.images_are_built():
            self.started, self.requested, self.changed = True, False, False
            self._running = self.shared.tasks.create_task(self._update(references))
            self._running.add_done_callback(lambda _: self.shared.on_change())

    async def look_at_files(self) -> None:
        """A change during a run is looked at when the run ends."""
        inputs = self.inputs
        if not self.is_running and (changed := await asyncio.to_thread(inputs.changed)):
            if inputs is self.inputs and not self.is_running:
                self._own_writes.acquit(changed)
                inputs.accept(changed)
                self.changed = True
                self.shared.on_change()

    def close(self) -> None:
        super().close()
        for task in filter(None, (self._running, self._server)):
            task.cancel()
        self.shared.board.set(self)

    def progress(self) -> tuple[ResourceState, str]:
        if cluster := self.shared.cluster if self.task.delete else None:
            resource, on_change = self.resource, self.shared.on_change
            pods = cluster.pods.of(self._applied, resource.pod_selectors)
            self.pods.follow(resource, cluster.client, cluster.pods, pods)
            self.shared.images.set_pods(resource.name, pods)
            current = newest_revision(pods)
            self.pods.diagnose(
                cluster.client,
                cluster.pods,
                current,
                resource.name,
                lambda _: resource.where(),
                on_change,
            )
            waits = (
                self._has_pods or resource.pod_readiness == "wait"
            ) and resource.pod_readiness != "ignore"
            self._unready = "waiting for its pods" if waits and not pods_are_ready(current) else ""
        if self.is_running:
            return "updating", str(self.task.update)
        if self._failure or (self.pods.trouble and self.pods.trouble.is_fatal):
            return "failed", self._failure or (
                self.pods.trouble.message if self.pods.trouble else ""
            )
        if self._unready:
            return "starting", self._unready
        return "ready", "serving" if self.task.serve else "done"

    async def _note_files(self) -> None:
        inputs, task = Inputs(), self.task
        for path in task.deps:
            await asyncio.to_thread(inputs.add_tree, path, task.ignore)
        self.inputs = inputs
        self.shared.on_change()

    async def _update(self, references: list[str]) -> None:
        resource, task = self.resource, self.task
        self._fail(None)
        try:
            async with (
                self.shared.exclusive
                if task.exclusive and task.update
                else contextlib.nullcontext()
            ):
                await self._note_files()
                if task.delete is not None:
                    await self._deploy(task.update, task.delete, references)
                elif task.update:
                    await commands.run_command(resource, "cmd", task.update, self._show)
        except Problem as problem:
            self._fail(problem)
        written = await asyncio.to_thread(self.inputs.changed)
        self.changed |= bool(written - self._own_writes.blame(written))
        self.inputs.accept(written)
        if self._failure:
            return
        if self._server:
            self._server.cancel()
            await asyncio.wait([self._server])  # its port must be free
        self._unready = "starting" if task.serve else ""
        self._server = self.shared.tasks.create_task(self._serve(task)) if task.serve else None

    async def _serve(self, task: Task) -> None:
        assert task.serve
        secrets.learn_environment(dict(task.serve.env))
        await self._show(f"$ {task.serve}")
        try:
            serving = serve(task.serve, task.probe, self._show, self._probed)
            finished = await commands.started(self.resource, "serve_cmd", serving)
            raise commands.failure(self.resource, "serve_cmd", finished.ending, finished.stderr)
        except Problem as problem:
            self._fail(problem)

    async def _deploy(self, apply: Command, delete: Command, references: list[str]) -> None:
        if (cluster := self.shared.cluster) is None:
            raise commands.failure(self.resource, "apply_cmd", "has no cluster to run against")
        deploy = await cluster.custom_deploys.remember(self.resource.name, delete)
        env = {f"TILT_IMAGE_{index}": image for index, image in enumerate(references)}
        output = await commands.run_command(self.resource, "apply_cmd", apply, self._show, env)
        try:
            manifests = YamlFile(Path("(output)"), output).manifests
        except Problem:
            what = "did not print the objects that it applied as YAML"
            raise commands.failure(self.resource, "apply_cmd", what) from None
        applied: list[Object] = []
        for manifest in manifests:
            if is_secret(manifest.body):
                secrets.learn_object(manifest.body)
            with contextlib.suppress(ApiError):
                if kind := await cluster.client.kind(manifest.api_version, manifest.id.kind):
                    key = cluster.client.resolve(manifest.id, kind)
                    cluster.pods.watch(key.namespace or cluster.client.namespace)
                    applied += filter(None, [await cluster.client.get(kind.path_of(key))])
        self._applied, self.objects = list(map(uid, applied)), [m.id for m in manifests]
        self._has_pods = any(is_workload(m.id) and m.id.kind != "CronJob" for m in manifests)
        await cluster.custom_deploys.remember_objects(deploy, applied)

    def _probed(self, fault: str) -> None:
        if fault != self._unready:
            self._unready = fault
            self.shared.on_change()

    def _fail(self, problem: Problem | None) -> None:
        self._failure = problem.diagnostic.message if problem else ""
        self.shared.board.set(self, [problem.diagnostic] if problem else [])
        self.shared.on_change()
