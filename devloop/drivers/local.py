"""The driver of a local_resource: its command, and then its server."""

import asyncio
import functools

from devloop.diagnostics import Problem
from devloop.drivers import commands
from devloop.drivers.base import Driver, Pending, Progress, Runtime
from devloop.drivers.departed import CustomDeploys
from devloop.drivers.server import serve
from devloop.drivers.watched_command import WatchedCommand
from devloop.manifests.masking import secrets
from devloop.model.command import Command
from devloop.model.resources import LocalSpec, Probe, Resource
from devloop.process.children import OnLine


class LocalDriver(Driver):
    """Owns the server. The old one goes on serving until the command has succeeded."""

    def __init__(self, resource: Resource, runtime: Runtime) -> None:
        super().__init__(resource, runtime)
        self._command = WatchedCommand(resource, runtime)
        self._show = functools.partial(runtime.log, resource.name)
        self._report = runtime.report_of(resource.name)
        self._server: asyncio.Task[None] | None = None
        self._served = Progress("ready", "done")

    @property
    def _spec(self) -> LocalSpec:
        assert isinstance(self.resource.spec, LocalSpec)
        return self.resource.spec

    @property
    def pending(self) -> Pending:
        return Pending.CHANGES if self._command.has_changes else Pending.NOTHING

    @property
    def is_updating(self) -> bool:
        return self._command.is_running

    @property
    def runs_alone(self) -> bool:
        return bool(self._spec.cmd) and not self._spec.allow_parallel

    @property
    def progress(self) -> Progress:
        if self._command.is_running:
            return Progress("updating", str(self._spec.cmd))
        return Progress("failed", self._command.failure) if self._command.failure else self._served

    def configure(self, resource: Resource) -> None:
        is_edited, self.resource = resource.spec != self.resource.spec, resource
        # A server may read any variable. A command that has ended runs again only for one it names.
        variables = self._spec.cmd.named_variables()
        variables |= self._runtime.variables_set() if self._spec.serve_cmd else {}
        self._command.configure(resource, self._spec.deps, variables, is_edited=is_edited)

    def update(self, *, again: bool) -> None:
        self._command.start(self._run, starts_server=bool(self._spec.serve_cmd))

    def supersede(self) -> None:
        self._command.supersede()

    def observe(self) -> None:
        """The command and the server tell of themselves."""

    def close(self) -> None:
        self._command.close()
        if self._server:
            self._runtime.activity.stop(self._server)
        self._report(self, [])

    @classmethod
    async def take_down(cls, resource: Resource, deploys: CustomDeploys, show: OnLine) -> None:
        """Its processes end with the loop that started them."""

    async def _run(self) -> None:
        spec = self._spec
        if spec.cmd:
            await commands.run_command(
                self.resource, "cmd", spec.cmd, self._show, background=self._command.background
            )
        if self._server:
            self._runtime.activity.stop(self._server)
        if spec.serve_cmd:
            await self._runtime.activity.until_stopped()
        self._report(self, [])
        self._server, self._served = None, Progress("ready", "done")
        if spec.serve_cmd:
            self._served = Progress("starting", "starting")
            self._server = self._runtime.tasks.create_task(self._serve(spec.serve_cmd, spec.probe))

    async def _serve(self, command: Command, probe: Probe | None) -> None:
        secrets.learn_environment(dict(command.env))
        await self._show(f"$ {command}")
        try:
            serving = serve(command, probe, self._show, self._on_probe)
            finished = await commands.started(self.resource, "serve_cmd", serving)
            raise commands.failure(self.resource, "serve_cmd", finished.ending, finished.stderr)
        except Problem as problem:
            self._report(self, [problem.diagnostic])
            self._set_served(Progress("failed", problem.diagnostic.message))

    def _on_probe(self, fault: str) -> None:
        self._set_served(Progress("starting", fault) if fault else Progress("ready", "serving"))

    def _set_served(self, progress: Progress) -> None:
        if progress != self._served:
            self._served = progress
            self._runtime.on_change()
