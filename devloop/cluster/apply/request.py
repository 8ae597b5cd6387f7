"""One server-side apply, with all that it can run into."""

import asyncio
import contextlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

from devloop.cluster.api.client import MERGE_PATCH, ApiError, Client, Kind
from devloop.cluster.apply import rejection
from devloop.cluster.apply.ownership import Owner, as_stored, described
from devloop.cluster.apply.removal import Removal, Remover, delete
from devloop.manifests.objects import Manifest, Object, ObjectId, dig

_CRD_PATIENCE = 10.0


class NeedsRecreating(Exception):
    """For an immutable field or, without `error`, a trigger."""

    def __init__(self, error: ApiError | None) -> None:
        self.error = error
        # Why the object must not be deleted for it.
        self.objection: Removal | None = None


@dataclass(frozen=True)
class Applied:
    reply: Object
    # Those from whom fields were taken.
    overrode: str = ""
    # The keys of a Secret that keep their live values, and who wrote those.
    kept: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Apply:
    client: Client
    owner: Owner
    kind: Kind
    key: ObjectId
    manifest: Manifest
    # The user's consent to replace Secret values that something else wrote.
    overwrite: bool = False

    async def send(self, live: Object | None, **options: str) -> Object:
        """A Secret's `live` must be whole. Of other objects, the metadata is enough."""
        body = self.owner.stamped(self.manifest, self.key.namespace, live)
        if live and self._is_secret:
            # Whatever is written after our look must not be replaced either.
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            if kept := self._keys_to_keep(live):
                body["data"] = {key: v for key, v in body["data"].items() if key not in kept}
        reply: Object = await self.client.request(
            "PATCH",
            self.kind.path_of(self.key),
            body,
            content_type="application/apply-patch+yaml",
            fieldManager=self.owner.manager(live),
            fieldValidation="Strict",
            **options,
        )
        return reply

    async def run(self, live: Object | None) -> Applied:
        path = self.kind.path_of(self.key)
        if live and self._is_secret:
            live = await self.client.get(path)
        try:
            applied = await self._forcing(live and await self._taken_over(live))
        except ApiError as error:
            if live and rejection.is_immutable(error):
                raise NeedsRecreating(error) from None
            if not live and error.status == 409 and (late := await self.client.get(path)):
                return await self.run(late)  # someone else was creating it too
            raise
        if self.kind.name == "CustomResourceDefinition":
            await self._until_served(applied.reply["spec"])
        return applied

    async def delete_to_recreate(self, *, consent: bool, dry_run: bool) -> Removal | None:
        """Returns the objection, if there is one."""
        if (live := await self.client.get(self.kind.path_of(self.key))) is None:
            return None
        objection = await Remover(self.client, self.owner).objection_to_recreating(
            self.key, live, consent=consent, rendered=self.manifest
        )
        if not (objection or dry_run):
            await delete(self.client, self.kind, self.key, live)
        return objection

    async def restart(self) -> None:
        """As `kubectl rollout restart` does."""
        mark = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}
        patch = {"spec": {"template": {"metadata": {"annotations": mark}}}}
        path = self.kind.path_of(self.key)
        await self.client.request(
            "PATCH", path, patch, content_type=MERGE_PATCH, fieldManager="devloop-trigger"
        )

    @property
    def _is_secret(self) -> bool:
        return self.key[:2] == ("", "Secret")

    def _keys_to_keep(self, live: Object | None) -> dict[str, str]:
        if self.overwrite or not (live and self._is_secret):
            return {}
        rendered = as_stored(self.manifest.body).get("data")
        if not isinstance(rendered, dict):
            return {}
        return {
            key: writer
            for key, writer in self.owner.foreign_keys(live).items()
            if key in rendered and dig(live, "data", key) not in ("", _canonical(rendered[key]))
        }

    async def _taken_over(self, live: Object) -> Object:
        if (managed := self.owner.after_takeover(live)) is None:
            return live
        unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
        patch = {"metadata": {"managedFields": managed, **unchanged}}
        path = self.kind.path_of(self.key)
        reply: Object = await self.client.request("PATCH", path, patch, content_type=MERGE_PATCH)
        return reply

    async def _until_served(self, crd: Object) -> None:
        served = [f"{crd['group']}/{v['name']}" for v in crd["versions"] if v["served"]]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CRD_PATIENCE):
                while served and not await self.client.kind(served[0], crd["names"]["kind"]):
                    await asyncio.sleep(0.05)

    async def _forcing(self, live: Object | None) -> Applied:
        """Unforced at first, since only a refusal names the other manager."""
        kept = self._keys_to_keep(live)
        try:
            return Applied(await self.send(live), kept=kept)
        except ApiError as error:
            others = rejection.managers_in(error)
            if error.status != 409 or not others or not live:
                raise
            return Applied(await self.send(live, force="true"), described(others), kept)


def _canonical(encoded: object) -> object:
    """Base64 may be wrapped over several lines, and the server stores it as one."""
    return "".join(encoded.split()) if isinstance(encoded, str) else encoded
