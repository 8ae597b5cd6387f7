"""One server-side apply, with all that it can run into."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime

from devloop.cluster import rejection
from devloop.cluster.client import MERGE_PATCH, ApiError, Client, Kind
from devloop.cluster.ownership import MANAGER, Owner, is_kept, is_tilts, taken_from_tilt
from devloop.cluster.removal import Remover
from devloop.manifests.objects import Manifest, Object, ObjectId
from devloop.manifests.workloads import runs_once

_CRD_PATIENCE = 10.0


class NeedsRecreating(Exception):
    """An immutable field changed. `obstacle` is why the user's consent would not be enough."""

    def __init__(self, error: ApiError, obstacle: str) -> None:
        self.error, self.obstacle = error, obstacle


@dataclass(frozen=True)
class Applied:
    live: Object
    recreated: bool = False
    # The managers from which fields were taken.
    overrode: str = ""


@dataclass(frozen=True)
class Apply:
    client: Client
    owner: Owner
    kind: Kind
    key: ObjectId
    manifest: Manifest

    async def send(self, live: Object | None, **options: str) -> Object:
        reply: Object = await self.client.request(
            "PATCH",
            self.kind.path_of(self.key),
            self.owner.stamped(self.manifest, self.key.namespace, live),
            content_type="application/apply-patch+yaml",
            fieldManager=MANAGER,
            fieldValidation="Strict",
            **options,
        )
        return reply

    async def run(self, live: Object | None, may_recreate: bool, delete_data: bool) -> Applied:
        """Raises ApiError or NeedsRecreating."""
        if live and (managed := taken_from_tilt(live)):
            unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
            handover = {"metadata": {"managedFields": managed, **unchanged}}
            path = self.kind.path_of(self.key)
            await self.client.request("PATCH", path, handover, content_type=MERGE_PATCH)
        try:
            applied = await self._forcing(live)
        except ApiError as error:
            if not live or not rejection.is_immutable(error):
                raise
            remover = Remover(self.client, self.owner, delete_data)
            live = await self.client.get(self.kind.path_of(self.key)) or live
            obstacle = await remover.data_at_stake(self.key, live)
            is_ours = is_tilts(live) or not remover.why_not_ours(live)
            unasked = runs_once(self.key) and is_ours and not is_kept(live)
            if obstacle or not (may_recreate or unasked):
                raise NeedsRecreating(error, obstacle) from None
            return await self.recreate(live)
        if self.kind.name == "CustomResourceDefinition":
            await self._until_served(applied.live["spec"])
        return applied

    async def recreate(self, live: Object) -> Applied:
        path = self.kind.path_of(self.key)
        await Remover(self.client, self.owner, False).delete(self.kind, self.key, live)
        pause = 0.02
        while (now := await self.client.get(path)) and now["metadata"]["uid"] == live["metadata"][
            "uid"
        ]:
            await asyncio.sleep(pause := min(pause * 1.5, 1))
        return Applied(await self.send(live, force="true"), recreated=True)

    async def restart(self) -> None:
        """As `kubectl rollout restart` does."""
        mark = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
        patch = {"spec": {"template": {"metadata": {"annotations": mark}}}}
        path = self.kind.path_of(self.key)
        await self.client.request(
            "PATCH", path, patch, content_type=MERGE_PATCH, fieldManager="devloop-trigger"
        )

    async def _until_served(self, crd: Object) -> None:
        served = [f"{crd['group']}/{v['name']}" for v in crd["versions"] if v["served"]]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CRD_PATIENCE):
                while served and not await self.client.kind(served[0], crd["names"]["kind"]):
                    await asyncio.sleep(0.05)

    async def _forcing(self, live: Object | None) -> Applied:
        """Unforced at first, since only a refusal names the other manager."""
        try:
            return Applied(await self.send(live))
        except ApiError as error:
            if error.status != 409 or not (others := rejection.managers_in(error)):
                raise
            return Applied(await self.send(live, force="true"), overrode=others)
