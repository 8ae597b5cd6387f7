"""`devloop up` and `devloop ci`: putting the parts together, and taking commands."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

from devloop.devfile.output_file import write_output
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem
from devloop.drivers.base import Runtime
from devloop.drivers.cluster_session import ClusterSession
from devloop.engine import commands
from devloop.engine.reloader import Loaded, Reloader
from devloop.engine.render_events import rendered
from devloop.engine.store import Store
from devloop.engine.supervisor import Supervisor
from devloop.engine.verdict import Verdict, unready
from devloop.images.keeper import ImageKeeper
from devloop.model.config import Config
from devloop.model.events import Log, RenderFailed
from devloop.process.waiting import woken_within
from devloop.watch.service import WatchService

# The diff is worked out only once the requests of a save are on their way.
_LET_APPLIES_LEAVE = 0.002


@contextlib.asynccontextmanager
async def running_engine(session: Session, store: Store) -> AsyncIterator["Engine"]:
    """Everything that it has started ends with the block."""
    try:
        async with asyncio.TaskGroup() as tasks:
            with contextlib.closing(Engine(session, store, tasks)) as engine:
                yield engine
            raise _Stop
    except BaseExceptionGroup as group:
        _, rest = group.split(_Stop)
        if rest and len(rest.exceptions) == 1 and isinstance(rest.exceptions[0], Problem):
            raise rest.exceptions[0] from None
        if rest:
            raise rest from None


class _Stop(Exception):
    """A TaskGroup cancels its tasks only for an exception."""


class Engine:
    """Owns the parts of the loop, and the last good Config. It belongs to the event loop."""

    def __init__(self, session: Session, store: Store, tasks: asyncio.TaskGroup) -> None:
        self._session, self._store, self._tasks = session, store, tasks
        self._config: Config | None = None
        # Set whenever the verdict of `ci` may have changed.
        self._progressed = asyncio.Event()
        project, woken = session.settings.devfile.parent, asyncio.Event()
        self._watch = WatchService(project, tasks, self._report)
        images = ImageKeeper(
            self._watch, self._report, self._log_build, woken.set, session.settings.cache
        )
        self._cluster = ClusterSession(
            session, tasks, self._report, self._log, woken.set, images.connect, self._is_current
        )
        runtime = Runtime(
            tasks,
            self._report,
            self._log,
            woken.set,
            self._watch,
            images,
            self._cluster,
            session.variables_set,
        )
        self._supervisor = Supervisor(runtime, woken, store.publish, self._progressed.set)
        self._reloader = Reloader(session, self._watch, self._cluster.look_for_absences)
        tasks.create_task(self._reloader.run(self._publish))
        if session.settings.apply:
            self._cluster.connect_early()
            tasks.create_task(self._supervisor.run())
            tasks.create_task(images.run())

    def execute(self, command: commands.Command) -> commands.CommandResult:
        refusal = ""
        match command:
            case commands.Reload():
                self._reloader.force()
            case commands.Trigger(name):
                if not self._supervisor.trigger(name):
                    refusal = f"there is no resource named {name}"
            case commands.Recreate():
                self._cluster.recreate()
            case commands.Confirm(items):
                self._cluster.confirm(items)
                if not set(items) <= set(self._store.state.withheld):
                    refusal = "some of these have changed meanwhile, and are left as they are"
        return commands.CommandResult(refusal)

    async def until_ready(self) -> bool:
        """False after a failed render. Raises Problem for any other failure."""
        verdict, state, loop = (
            Verdict(time.monotonic()),
            self._store.state,
            asyncio.get_running_loop(),
        )

        def on_limits() -> None:
            loop.call_soon_threadsafe(self._progressed.set)

        self._session.on_limits = on_limits
        while state.render != "failed":
            config, now = self._config, time.monotonic()
            if config and config.needs_cluster:
                if refusal := self._session.kube.refusal(config.allowed_contexts):
                    raise Problem(replace(refusal, fatal=True))
            if self._is_ready():
                # The last command may have changed what another resource depends on.
                await self._watch.catch_up()
                if self._is_ready():
                    return True
                continue
            limits = config.limits if config else self._reloader.load.limits
            deadline = verdict.next_deadline(state, limits, now)
            if deadline and deadline.at <= now:
                raise Problem(deadline.failure)
            await woken_within(self._progressed, deadline and deadline.at - now)
            self._progressed.clear()
        return False

    def close(self) -> None:
        self._store.stop_reporting()
        self._watch.close()

    def _is_ready(self) -> bool:
        return self._is_current() and self._supervisor.is_at_rest and not unready(self._store.state)

    def _is_current(self) -> bool:
        return self._reloader.is_settled and self._store.state.render == "rendered"

    def _report(self, owner: object, diagnostics: Iterable[Diagnostic]) -> None:
        self._store.report(owner, diagnostics)
        self._progressed.set()

    async def _log(self, source: str, line: str) -> None:
        while backlog := self._store.backlog():
            await asyncio.wrap_future(backlog)
        self._store.publish(Log(line, source))

    async def _log_build(self, image: str, line: str) -> None:
        """Under the name of a resource that uses the image, so that its log filter shows it."""
        resource = self._supervisor.user_of(image)
        await self._log(f"{resource}/build" if resource else image, line)

    async def _publish(self, loaded: Loaded) -> None:
        config, last = loaded.outcome.config, self._config
        if config is None:
            # A failed load stops short, so the warnings that it did not reach still stand.
            standing = [d for d in self._store.standing(self) if d.severity != "error"]
            self._report(self, [*standing, *loaded.outcome.diagnostics])
            self._store.publish(RenderFailed(loaded.causes, last is not None))
            self._cluster.forget_absences()
            return
        self._config = config
        # The first render is announced before its resources. Later, the cluster comes first.
        if last:
            self._deploy(config)
            await asyncio.sleep(_LET_APPLIES_LEAVE)
        self._report(self, [*loaded.outcome.diagnostics, *self._write_output(loaded, config)])
        self._store.publish(rendered(loaded, last, config))
        if not last:
            self._deploy(config)

    def _deploy(self, config: Config) -> None:
        if self._session.settings.apply:
            self._supervisor.configure(config)

    def _write_output(self, loaded: Loaded, config: Config) -> list[Diagnostic]:
        try:
            if output := self._session.settings.output:
                write_output(output, loaded.load, config)
        except Problem as problem:
            return [problem.diagnostic]
        return []
