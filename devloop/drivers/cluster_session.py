"""The loop's session with the cluster, opened only where writing is allowed."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from devloop.cluster.api.client import CONFIG_MAPS, ApiError, Client
from devloop.cluster.api.connection import connected, destination_of, find_kubectl
from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.applier import Applier
from devloop.cluster.apply.entries import CustomDeploy
from devloop.cluster.apply.generated_values import outdated_warning, with_live_values
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.pruner import Pruner
from devloop.cluster.apply.removal import Removal, how_to_consent
from devloop.cluster.pods.watch import PodWatch
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem, Report
from devloop.drivers.departed import CustomDeploys
from devloop.drivers.desired import DesiredObjects
from devloop.manifests.generated import Outdated
from devloop.manifests.objects import ObjectId, dig
from devloop.model.config import Config
from devloop.model.destination import Destination
from devloop.model.events import Action, Connected, Deployed, Withheld, Withholding
from devloop.process import environment
from devloop.toolchain.toolbox import find_on_path

_RETRY_AFTER = 2.0
# While many objects are being applied, what has been done is told this often.
_TELL_ACTIONS_EVERY = 1.0


@dataclass(frozen=True)
class Connection:
    client: Client
    inventory: Inventory
    applier: Applier
    pruner: Pruner
    pods: PodWatch
    custom_deploys: CustomDeploys


class _Phase(Enum):
    # There is no need for the cluster, or no right to it.
    CLOSED = auto()
    CONNECTING = auto()
    # An attempt has failed, and more follow.
    UNREACHABLE = auto()
    CONNECTED = auto()


class ClusterSession:
    """Owns the connection, and what the drivers want of the cluster whether it is there or not."""

    def __init__(
        self,
        session: Session,
        tasks: asyncio.TaskGroup,
        report: Report,
        log: Callable[[str, str], Awaitable[None]],
        on_change: Callable[[], None],
        on_connect: Callable[[Destination, Client], None],
        is_current: Callable[[], bool],
    ) -> None:
        """`is_current` tells whether the last Config still stands for the files."""
        self._session, self._tasks, self._report, self._log = session, tasks, report, log
        self._on_change, self._on_connect, self._is_current = on_change, on_connect, is_current
        self._phase = _Phase.CLOSED
        self._task: asyncio.Task[None] | None = None
        self.connection: Connection | None = None
        # Why there is no connection.
        self.obstacle = "connecting"

        self._rendered: Config | None = None
        self._has_rendered = asyncio.Event()
        # What to deploy: the render, once its generated values have been replaced by live ones.
        self.config: Config | None = None
        self._reading_values: asyncio.Task[None] | None = None
        self._outdated: list[Outdated] = []
        self.desired = DesiredObjects()
        # By custom deploy, its objects. None while it may yet apply any.
        self._claims: dict[str, Collection[ObjectId] | None] = {}
        self._declaration: Declaration | None = None

        self._actions: list[Action] = []
        self._actions_since = 0.0
        self._withheld: tuple[Withheld, ...] = ()

    @property
    def is_at_rest(self) -> bool:
        """Whether nothing is left to tell, and no deletion is about to happen."""
        if self.connection is None:
            return self._phase is not _Phase.CONNECTING
        is_pruning = self.connection.pruner.is_due and self._declared() is not None
        return bool(self.config) and not (is_pruning or self._actions)

    def connect_early(self) -> None:
        """The proxy can start while the first render runs."""
        if self._session.kube.is_local and has_kubectl():
            self._open()

    def configure(self, config: Config) -> None:
        self._rendered, self._declaration = config, None
        self._has_rendered.set()
        refusal = self._session.kube.refusal(config.allowed_contexts)
        self._report(self, [refusal] if refusal and config.needs_cluster else [])
        if refusal:
            self._close("no cluster" if refusal.code == "no-cluster" else "the context is refused")
        elif self._phase is _Phase.CLOSED and (config.needs_cluster or has_kubectl()):
            self._open()
        self._adopt(config)

    def apply_desired(self) -> None:
        if self.connection and self.desired.has_news:
            objects, to_run_again = self.desired.take()
            self.connection.applier.want(objects)
            self.connection.applier.trigger(to_run_again)
            self.connection.pruner.wake()

    def claim(self, custom_deploy: str, objects: Collection[ObjectId] | None) -> None:
        if self._claims.get(custom_deploy, ()) != objects:
            self._claims[custom_deploy], self._declaration = objects, None
            self.look_for_absences()

    def look_for_absences(self) -> None:
        if self.connection:
            self.connection.pruner.wake()
        self._on_change()

    def forget_absences(self) -> None:
        if self.connection:
            self.connection.pruner.reset()

    def recreate(self) -> None:
        if self.connection:
            self.connection.applier.recreate()

    def confirm(self, items: Collection[Withheld]) -> None:
        if self.connection:
            self.connection.applier.confirm(items)
            self.connection.pruner.confirm(items)
        renewed = [item.id for item in self._withheld_renewals if item in items]
        if renewed and self._rendered:
            self._adopt(self._rendered, renewed)

    def publish_outcomes(self) -> None:
        """What has been done to objects since the last call, and what waits for consent."""
        connection = self.connection
        is_busy = connection and connection.applier.is_busy
        is_overdue = time.monotonic() - self._actions_since > _TELL_ACTIONS_EVERY
        if self._actions and (is_overdue or not is_busy):
            self._session.emit(Deployed(tuple(self._actions)))
            self._actions = []
        withheld = (*connection.applier.withheld, *connection.pruner.withheld) if connection else ()
        withheld += tuple(self._withheld_renewals)
        if withheld != self._withheld:
            self._withheld = withheld
            self._session.emit(Withholding(withheld))

    def _open(self) -> None:
        self._phase, self.obstacle = _Phase.CONNECTING, "connecting"
        self._task = self._tasks.create_task(self._stay_connected())

    def _close(self, obstacle: str) -> None:
        if self._task:
            self._task.cancel()
        self._phase, self.obstacle = _Phase.CLOSED, obstacle
        self._task = self.connection = None

    def _adopt(self, config: Config, renewed: Collection[ObjectId] = ()) -> None:
        if self._reading_values:
            self._reading_values.cancel()
        self.config = None if config.generated else config
        if self.connection:
            self.connection.inventory.other_homes = config.namespaces
        if not config.generated:
            self._outdated = []
            self._report(self._read_live_values, [])
        elif self.connection:
            reading = self._read_live_values(self.connection.client, config, renewed)
            self._reading_values = self._tasks.create_task(reading)

    async def _read_live_values(
        self, client: Client, config: Config, renewed: Collection[ObjectId]
    ) -> None:
        settings = self._session.settings
        while self.config is None:
            try:
                self.config, self._outdated = await with_live_values(
                    client, config, lambda key: settings.delete_data or key in renewed
                )
            except Problem as problem:
                self._report(self._read_live_values, [problem.diagnostic])
                await asyncio.sleep(_RETRY_AFTER)
        warnings = [
            outdated_warning(each, config, how_to_consent(settings)) for each in self._outdated
        ]
        self._report(self._read_live_values, warnings)
        self._on_change()

    @property
    def _withheld_renewals(self) -> list[Withheld]:
        return [Withheld("overwrite", each.field.object, each.reason) for each in self._outdated]

    def _declared(self) -> Declaration | None:
        """None whenever an absence from it would mean nothing."""
        config, claims = self._rendered, self._claims.values()
        if not config or config.partial or not self._is_current() or None in claims:
            return None
        if self._declaration is None:
            self._declaration = Declaration.of(
                config, (key for keys in claims for key in keys or ())
            )
        return self._declaration

    def _note_action(self, action: Action) -> None:
        self._actions_since = self._actions_since if self._actions else time.monotonic()
        self._actions.append(action)

    def _report_if_needed(self, owner: object, diagnostics: Iterable[Diagnostic]) -> None:
        """A Devfile with only local resources has no use for a cluster that is down."""
        found = list(diagnostics)
        if self._phase is _Phase.CONNECTING and any(each.severity == "error" for each in found):
            self._phase = _Phase.UNREACHABLE
            self._on_change()
        if not (self._rendered and self._rendered.needs_cluster):
            found = [each for each in found if each.code != "cluster-unreachable"]
        self._report(owner, found)

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self._connect()
            except* Problem as problems:
                problem = problems.exceptions[0]
                assert isinstance(problem, Problem)
                self._phase, self.obstacle = _Phase.UNREACHABLE, problem.diagnostic.message
                self._report_if_needed(self._connect, [problem.diagnostic])
                self._on_change()
            await asyncio.sleep(_RETRY_AFTER)

    async def _connect(self) -> None:
        """Until it is cancelled, or raises Problem."""
        context, report = self._session.kube, self._report_if_needed
        kubectl = await find_kubectl(self._session.renderer.toolbox, report)
        async with connected(kubectl, context, report) as client, asyncio.TaskGroup() as tasks:
            hosting = tasks.create_task(_registry_hosting(client))
            connection = await self._set_up(client, tasks)
            self._on_connect(await destination_of(client, await hosting), client)
            self.connection, self._phase, self.obstacle = connection, _Phase.CONNECTED, ""
            self.desired.has_news = True
            assert self._rendered
            self._adopt(self._rendered)
            report(self._connect, [])
            self._session.emit(Connected(context.name, context.namespace))
            self._on_change()
            try:
                await connection.pruner.run()
            finally:
                if self.connection is connection:
                    self.connection = None
                connection.applier.want({})

    async def _set_up(self, client: Client, tasks: asyncio.TaskGroup) -> Connection:
        settings = self._session.settings
        owner = Owner.of(settings, client.namespace)
        inventory = Inventory(client, owner)
        await inventory.read()
        await self._has_rendered.wait()
        assert self._rendered
        inventory.other_homes = self._rendered.namespaces
        if not inventory.items and inventory.other_homes:
            await inventory.read()
        report, on_change = self._report_if_needed, self._on_change
        applier = Applier(
            client, owner, inventory, settings, tasks, report, self._note_action, on_change
        )
        deploys = CustomDeploys(client, owner, inventory, self._session)

        async def take_down(deploy: CustomDeploy, declared: Declaration) -> Removal:
            show = functools.partial(self._log, deploy.resource)
            return await deploys.take_down(deploy, declared, show, consent=True)

        pruner = Pruner(applier, self._declared, take_down)
        return Connection(
            client, inventory, applier, pruner, PodWatch(client, tasks, on_change), deploys
        )


def has_kubectl() -> bool:
    return bool(find_on_path("kubectl", environment.current(), []))


async def _registry_hosting(client: Client) -> str:
    with contextlib.suppress(ApiError):
        found = await client.get(CONFIG_MAPS.path("kube-public", "local-registry-hosting"))
        return str(dig(found, "data", "localRegistryHosting.v1") or "")
    return ""
