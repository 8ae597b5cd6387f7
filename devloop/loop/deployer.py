"""From each good render to running resources: what may update when, and how each is doing."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection

from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.generated_values import with_live_values
from devloop.cluster.apply.reconciler import Wanted
from devloop.devfile.session import Session
from devloop.diagnostics import Problem, listing
from devloop.images.keeper import ImageKeeper
from devloop.loop.board import Board
from devloop.loop.link import Link
from devloop.loop.object_unit import ObjectUnit
from devloop.loop.task_unit import TaskUnit
from devloop.loop.unit import Cluster, Shared, Unit
from devloop.manifests.objects import Manifest, ObjectId
from devloop.model.config import Config
from devloop.model.events import Action, Deployed, ResourceStatus, Withheld, Withholding
from devloop.watch.changes import Changes

# A pass over all resources rests this many times as long as it took.
_REST = 4
_REPORT_ACTIONS_AFTER = 1.0
_LET_SAVE_FINISH = 0.01
_RETRY_LIVE_VALUES = 2.0


class Deployer:
    """`is_current` tells whether the last Config still stands for the files."""

    def __init__(
        self,
        session: Session,
        board: Board,
        tasks: asyncio.TaskGroup,
        log: Callable[[str, str], Awaitable[None]],
        is_current: Callable[[], bool],
    ) -> None:
        self._session, self._is_current = session, is_current
        self._woken = asyncio.Event()
        project = session.settings.devfile.parent
        images = ImageKeeper(
            project, board.set, self._log_build, self._woken.set, session.settings.cache
        )
        self._shared = Shared(board, log, self._woken.set, tasks, images)
        self._link = Link(session, self._shared, self._declaration, self._note_action)
        self._config: Config | None = None
        self._units: dict[str, Unit] = {}
        self._basis: object = None
        self._declared: tuple[object, Declaration] | None = None
        self._awaits_live_values = False
        self._reading_live_values: asyncio.Task[None] | None = None
        self.withheld: tuple[Withheld, ...] = ()
        self._actions: list[Action] = []
        self._actions_since = 0.0
        self._keeps_images = False
        self._watches_task_files = False
        self.statuses: dict[str, ResourceStatus] = {}
        tasks.create_task(self._run())

    def update(self, config: Config) -> None:
        self._config, shared = config, self._shared
        self._declared = None
        if self._reading_live_values:
            self._reading_live_values.cancel()
        self._awaits_live_values, self._reading_live_values = bool(config.generated), None
        if not config.generated:
            shared.board.set("live values")
        self._link.update(config)
        if config.images.all and not self._keeps_images:
            self._keeps_images = True
            shared.tasks.create_task(shared.images.run())
        old, self._units = self._units, {}
        for name, resource in config.enabled.items():
            kind = TaskUnit if resource.task else ObjectUnit
            unit = old.pop(name) if isinstance(old.get(name), kind) else kind(resource, shared)
            unit.resource, self._units[name] = resource, unit
        for unit in old.values():
            unit.close()
        if not self._watches_task_files and any(
            r.task and r.task.deps for r in config.enabled.values()
        ):
            self._watches_task_files = True
            shared.tasks.create_task(self._watch_task_files())
        self._release()
        self._woken.set()

    def render_failed(self) -> None:
        if cluster := self._shared.cluster:
            cluster.pruner.reset()

    def trigger(self, name: str) -> None:
        if unit := self._units.get(name):
            unit.trigger()
            self._release()
            self._basis = None  # others may use its configuration
            self._woken.set()

    def recreate(self) -> None:
        if cluster := self._shared.cluster:
            cluster.applier.recreate()

    def confirm(self, items: Collection[Withheld]) -> None:
        if cluster := self._shared.cluster:
            cluster.applier.confirm(items)
            cluster.pruner.confirm(items)

    @property
    def is_at_rest(self) -> bool:
        """Whether the statuses are current, and no deletion is about to happen."""
        cluster = self._shared.cluster
        is_pruning = cluster and cluster.pruner.is_due and self._declaration() is not None
        is_starting = self._link.is_connecting or self._awaits_live_values
        return not (self._woken.is_set() or self._actions or is_pruning or is_starting)

    async def _log_build(self, image: str, line: str) -> None:
        """Under the name of a resource that uses the image, so that its log filter shows it."""
        for unit in self._units.values():
            chains = (self._config.images.chain(n) for n in unit.resource.images if self._config)
            if any(each.name == image for chain in chains for each in chain):
                image = f"{unit.resource.name}/build"
                break
        await self._shared.log(image, line)

    def _declaration(self) -> Declaration | None:
        config = self._config
        tasks = self._task_units()
        if (
            not config
            or config.partial
            or not self._is_current()
            or any(u.may_apply_more for u in tasks)
        ):
            return None
        # An object may have moved from the render to a custom deploy.
        basis = [unit.objects for unit in tasks]
        if self._declared is None or self._declared[0] != basis:
            custom_objects = [key for unit in tasks for key in unit.objects]
            self._declared = (basis, Declaration.of(config, custom_objects))
        return self._declared[1]

    async def _read_live_values(self, cluster: Cluster, config: Config) -> None:
        while True:
            try:
                self._config, warnings = await with_live_values(cluster.client, config)
                break
            except Problem as problem:
                self._shared.board.set("live values", [problem.diagnostic])
                await asyncio.sleep(_RETRY_LIVE_VALUES)
        self._shared.board.set("live values", warnings)
        self._awaits_live_values, self._basis = False, None
        self._woken.set()

    async def _run(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            started = time.thread_time()
            self._report_statuses()
            if self._what_releases_depend_on() != self._basis:
                self._release()
                self._woken.set()
            for unit in self._task_units():
                unit.advance()
            self._report_actions()
            self._report_withheld()
            await asyncio.sleep((time.thread_time() - started) * _REST)

    def _task_units(self) -> list[TaskUnit]:
        return [unit for unit in self._units.values() if isinstance(unit, TaskUnit)]

    def _what_releases_depend_on(self) -> object:
        images, units = self._shared.images, self._units.values()
        return (
            self._shared.cluster,
            self._link.obstacle,
            [
                (unit.has_been_ready, list(map(images.state, unit.resource.images)))
                for unit in units
            ],
            [(unit.blocks_others, unit.is_due) for unit in self._task_units()],
        )

    def _release(self) -> None:
        config, shared = self._config, self._shared
        if config is None:
            return
        if self._awaits_live_values and shared.cluster and not self._reading_live_values:
            reading = self._read_live_values(shared.cluster, config)
            self._reading_live_values = shared.tasks.create_task(reading)
        # Local resources start first, and one that allows nothing in parallel holds back the rest.
        for unit in sorted(self._task_units(), key=lambda unit: not unit.task.exclusive):
            unit.held = self._reason_to_hold(unit)
            unit.advance()
        object_units = [unit for unit in self._units.values() if isinstance(unit, ObjectUnit)]
        held_back = {
            k: w.manifest for u in object_units if u.resource.manual for k, w in u.released.items()
        }

        def current(key: ObjectId) -> Manifest:
            return held_back.get(key) or config.objects[key]

        repeats: list[ObjectId] = []
        wanted: dict[ObjectId, Wanted] = {}
        for each in object_units:
            each.held = self._reason_to_hold(each)
            repeats += each.advance(config, current)
            wanted |= each.released
        automatic: dict[str, bool] = {}
        for one in self._units.values():
            for image in (
                one.resource.images if one.started or (one.is_due and not one.held) else ()
            ):
                automatic[image] = automatic.get(image, False) or not one.resource.manual
        if self._keeps_images:
            shared.images.update(config.images, automatic)
        if shared.cluster:
            shared.cluster.applier.want(wanted)
            shared.cluster.applier.trigger(repeats)
            shared.cluster.pruner.wake()
        self._basis = self._what_releases_depend_on()

    def _reason_to_hold(self, unit: Unit) -> str:
        resource = unit.resource
        if resource.needs_cluster and self._shared.cluster is None:
            return self._link.obstacle or "connecting"
        if self._awaits_live_values and isinstance(unit, ObjectUnit):
            return "reading generated values"
        needed = () if unit.started or unit.requested else resource.depends_on
        awaited = [name for name in needed if not self._units[name].has_been_ready]
        if not (isinstance(unit, TaskUnit) and unit.task.exclusive and unit.task.update):
            awaited += [other.resource.name for other in self._task_units() if other.blocks_others]
        return f"waiting for {listing(dict.fromkeys(awaited))}" if awaited else ""

    def _report_statuses(self) -> None:
        old, self.statuses = self.statuses, {name: u.status() for name, u in self._units.items()}
        gone = (ResourceStatus(name, "removed") for name in old if name not in self.statuses)
        for status in (*gone, *self.statuses.values()):
            if status != old.get(status.name):
                self._session.emit(status)

    def _report_withheld(self) -> None:
        cluster = self._shared.cluster
        withheld = (*cluster.applier.withheld, *cluster.pruner.withheld) if cluster else ()
        if withheld != self.withheld:
            self.withheld = withheld
            self._session.emit(Withholding(withheld))

    def _note_action(self, action: Action) -> None:
        self._actions_since = self._actions_since if self._actions else time.monotonic()
        self._actions.append(action)

    def _report_actions(self) -> None:
        busy = self._shared.cluster and self._shared.cluster.applier.is_busy
        if self._actions and (
            not busy or time.monotonic() - self._actions_since > _REPORT_ACTIONS_AFTER
        ):
            self._session.emit(Deployed(tuple(self._actions)))
            self._actions = []

    async def _watch_task_files(self) -> None:
        project, board = self._session.settings.devfile.parent, self._shared.board
        changes = Changes(project, board.set, lambda: [unit.inputs for unit in self._task_units()])
        with contextlib.closing(changes):
            timeout: float | None = _LET_SAVE_FINISH
            while True:
                changes.rewatch()
                if await changes.wait(timeout):
                    await asyncio.sleep(_LET_SAVE_FINISH)
                for unit in self._task_units():
                    await unit.look_at_files()
                # A run takes its own snapshot of the files, which then needs watching.
                timeout = 0.1 if any(unit.is_running for unit in self._task_units()) else None
