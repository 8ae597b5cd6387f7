"""Remembering a k8s_custom_deploy, so that it can be taken down after it has left the Devfile."""

from collections.abc import Iterable

from devloop.cluster.api.client import Client
from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.entries import CustomDeploy, Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.removal import Removal, Remover
from devloop.cluster.marks import uid
from devloop.devfile.session import Session
from devloop.diagnostics import Problem, relative
from devloop.drivers.commands import run_command
from devloop.drivers.stored_command import StoredCommand, name_for
from devloop.manifests.objects import Object, identify
from devloop.model.resources import CustomDeploySpec, Resource
from devloop.process.children import OnLine
from devloop.process.files import data_folder
from devloop.process.waiting import off_loop


class CustomDeploys:
    """Owns their items in the record. Each method raises Problem if that cannot be written."""

    def __init__(
        self, client: Client, owner: Owner, inventory: Inventory, session: Session
    ) -> None:
        self._client, self._owner, self._inventory = client, owner, inventory
        self._session = session
        self._folder = data_folder("delete-commands") / owner.project

    async def remember(self, name: str, spec: CustomDeploySpec) -> CustomDeploy:
        """Before its apply_cmd runs, so that a kill orphans nothing."""
        whose = (name, self._owner.variant, self._client.namespace)
        deploy = CustomDeploy(*whose, command=name_for(self._session.kube.name, *whose))
        await self.remember_command(deploy, spec)
        # Even if it is there already, so that the command waits while the cluster is away.
        await self._inventory.add(deploy)
        return deploy

    async def remember_command(self, deploy: CustomDeploy, spec: CustomDeploySpec) -> None:
        """Again after the apply_cmd, which may write the files that the delete_cmd reads."""
        variables = self._session.variables_set()

        def store() -> None:
            StoredCommand.of(spec.delete_cmd, variables, spec.deps.paths).store(
                self._folder, deploy.command
            )

        await off_loop(store)

    async def remember_objects(self, deploy: CustomDeploy, applied: Iterable[Object]) -> None:
        """`applied` are the live objects."""
        entries = {
            Entry(
                identify(live),
                live["apiVersion"],
                deploy.variant,
                deploy.resource,
                call=deploy.name,
                uid=uid(live),
            )
            for live in applied
        }
        recorded, keys = self._inventory.objects_of(deploy), {entry.key for entry in entries}
        await self._inventory.add(*entries.difference(recorded))
        await self._inventory.drop(entry for entry in recorded if entry.key not in keys)

    def recorded(self) -> list[CustomDeploy]:
        """Of runs with this default namespace, which their commands went by."""
        deploys = self._inventory.all(CustomDeploy)
        return [deploy for deploy in deploys if deploy.namespace == self._client.namespace]

    async def forget(self, name: str) -> None:
        for deploy in self.recorded():
            if deploy.resource == name:
                await self._drop(deploy)

    async def take_down(
        self, deploy: CustomDeploy, declared: Declaration, show: OnLine, *, consent: bool
    ) -> Removal:
        """With its delete_cmd if that can do no harm and works, else object by object."""
        objects, remover = self._inventory.objects_of(deploy), Remover(self._client, self._owner)
        unclaimed = [entry for entry in objects if entry.key not in declared.objects]
        previews = [
            await remover.remove(entry, consent=consent, dry_run=True) for entry in unclaimed
        ]
        if unclaimed != objects:
            reason = "some of its objects are deployed in another way now"
        elif stays := next(
            (each for each in previews if each.outcome not in ("deleted", "gone")), None
        ):
            reason = f"its delete_cmd would take {stays.key} too"
        else:
            reason = await self._run_delete_cmd(deploy, show)
        if reason and not objects:
            return Removal(deploy.key, "failed", reason)
        if reason:
            await show(f"{reason}, so devloop deletes what it applied one by one")
            removals = [await remover.remove(entry, consent=consent) for entry in unclaimed]
            if stays := next((removal for removal in removals if not removal.is_final), None):
                return Removal(deploy.key, stays.outcome, f"its {stays.key} {stays.reason}")
        await self._drop(deploy)
        return Removal(deploy.key, "deleted")

    async def _run_delete_cmd(self, deploy: CustomDeploy, show: OnLine) -> str:
        """Why it did not work."""
        if (stored := StoredCommand.load(self._folder, deploy.command)) is None:
            return "its delete_cmd is not on this machine"
        if changed := await off_loop(stored.changed_file):
            return f"{relative(changed)} has changed since it was deployed"
        try:
            command = stored.command(self._session.guarded)
            await run_command(Resource(deploy.resource), "delete_cmd", command, show)
        except Problem as problem:
            return problem.diagnostic.message
        return ""

    async def _drop(self, deploy: CustomDeploy) -> None:
        await self._inventory.drop([deploy, *self._inventory.objects_of(deploy)])
        for path in self._folder.glob("*"):
            if path.name == deploy.command:
                path.unlink(missing_ok=True)
