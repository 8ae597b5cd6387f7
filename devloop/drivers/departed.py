"""Remembering a k8s_custom_deploy, so that it can be taken down after it has left the Devfile.

The record in the cluster only names the delete_cmd. The command itself stays on this machine: it may
hold secrets, and whoever can edit the record must not choose what runs here.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from devloop.cluster.api.client import Client
from devloop.cluster.apply.absence import Declaration
from devloop.cluster.apply.entries import CustomDeploy, Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.removal import Removal, Remover
from devloop.cluster.marks import uid
from devloop.diagnostics import Problem
from devloop.drivers.commands import run_command
from devloop.manifests.objects import Object, identify
from devloop.model.command import Command, Guarded
from devloop.model.resources import Resource
from devloop.process.children import OnLine
from devloop.process.files import data_folder, store_if_possible


class CustomDeploys:
    """Each method raises Problem if the record cannot be written."""

    def __init__(
        self, client: Client, owner: Owner, inventory: Inventory, guarded: Guarded
    ) -> None:
        self._guarded = guarded
        self._client, self._owner, self._inventory = client, owner, inventory
        self._folder = data_folder("delete-commands") / owner.project

    async def remember(self, name: str, delete: Command) -> CustomDeploy:
        """Before its apply_cmd runs, so that a kill orphans nothing."""
        data = json.dumps([delete.argv, str(delete.folder), delete.env]).encode()
        digest = hashlib.sha256(data).hexdigest()[:32]
        store_if_possible(self._folder / digest, data)
        deploy = CustomDeploy(name, self._owner.variant, self._client.namespace, digest)
        await self._inventory.add(deploy)
        return deploy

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
        return [
            d for d in self._inventory.all(CustomDeploy) if d.namespace == self._client.namespace
        ]

    async def forget(self, name: str) -> None:
        for deploy in self.recorded():
            if deploy.resource == name:
                await self._inventory.drop([deploy, *self._inventory.objects_of(deploy)])

    async def take_down(
        self, deploy: CustomDeploy, declared: Declaration, show: OnLine, *, consent: bool
    ) -> Removal:
        """With its delete_cmd if that works and harms nothing declared, else object by object."""
        objects = self._inventory.objects_of(deploy)
        unclaimed = [e for e in objects if e.key not in declared.objects]
        failure = await self._run_delete_cmd(deploy, show) if unclaimed == objects else ""
        if failure and not objects:
            return Removal(deploy.key, "failed", failure)
        if failure or unclaimed != objects:
            reason = failure or "some of its objects are deployed in another way now"
            await show(f"{reason}, so devloop deletes what it applied by itself")
            remover = Remover(self._client, self._owner)
            removals = [await remover.remove(entry, consent=consent) for entry in unclaimed]
            if stays := next((removal for removal in removals if not removal.is_final), None):
                return Removal(deploy.key, stays.outcome, f"its {stays.key} {stays.reason}")
        await self._inventory.drop([deploy, *objects])
        return Removal(deploy.key, "deleted")

    async def _run_delete_cmd(self, deploy: CustomDeploy, show: OnLine) -> str:
        """Why it did not work."""
        stored = {path.name: path for path in self._folder.glob("*")}
        if deploy.command not in stored:
            return "its delete_cmd is not on this machine"
        try:
            argv, folder, env = json.loads(stored[deploy.command].read_bytes())
            command = Command(tuple(argv), Path(folder), tuple(map(tuple, env)), self._guarded)
            await run_command(Resource(deploy.resource), "delete_cmd", command, show)
        except (OSError, ValueError) as error:
            return f"its delete_cmd cannot be read: {error}"
        except Problem as problem:
            return problem.diagnostic.message
        return ""
