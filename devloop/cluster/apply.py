"""One server-side apply, with all that it can run into."""

import asyncio
import contextlib
from dataclasses import dataclass
from datetime import UTC, datetime

from devloop.cluster import rejection
from devloop.cluster.client import MERGE_PATCH, ApiError, Client, Kind
from devloop.cluster.ownership import MANAGER, Owner, taken_from_tilt
from devloop.cluster.removal import Remover, delete
from devloop.manifests.objects import Manifest, Object, ObjectId

_CRD_PATIENCE = 10.0


class NeedsRecreating(Exception):
    """For an immutable field or, without `error`, a trigger. No consent overcomes an `obstacle`."""

    def __init__(self, error: ApiError | None) -> None:
        self.error, self.obstacle = error, ""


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

    async def run(self, live: Object | None) -> tuple[Object, str]:
        """The reply, and the managers from which fields were taken."""
        if live and (managed := taken_from_tilt(live)):
            unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
            handover = {"metadata": {"managedFields": managed, **unchanged}}
            path = self.kind.path_of(self.key)
            await self.client.request("PATCH", path, handover, content_type=MERGE_PATCH)
        try:
            reply, overrode = await self._forcing(live)
        except ApiError as error:
            raise (
                NeedsRecreating(error) if live and rejection.is_immutable(error) else error
            ) from None
        if self.kind.name == "CustomResourceDefinition":
            await self._until_served(reply["spec"])
        return reply, overrode

    async def why_not_recreate(self, delete_data: bool) -> str:
        if (live := await self.client.get(self.kind.path_of(self.key))) is None:
            return ""
        remover = Remover(self.client, self.owner, delete_data)
        if reason := remover.why_not_ours(live, adopting=True):
            return f"{reason}, so devloop will not delete it"
        reason = await remover.why_withheld(self.key, live)
        return reason and f"it {reason}" + ("" if delete_data else ", which takes --delete-data")

    async def delete(self, live: Object) -> None:
        await delete(self.client, self.kind, self.key, live)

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

    async def _forcing(self, live: Object | None) -> tuple[Object, str]:
        """Unforced at first, since only a refusal names the other manager."""
        try:
            return await self.send(live), ""
        except ApiError as error:
            if error.status != 409 or not (others := rejection.managers_in(error)):
                raise
            return await self.send(live, force="true"), others
