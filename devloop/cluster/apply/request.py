"""One server-side apply, with all that it can run into."""

import asyncio
import contextlib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from devloop.cluster.api.client import MERGE_PATCH, ApiError, Client, Kind
from devloop.cluster.apply import rejection
from devloop.cluster.apply.displaced import displaced_fields
from devloop.cluster.apply.managed_fields import (
    entries_of,
    fields_at,
    is_kubectl_apply,
    overlaps,
    united,
    writers_of_keys,
)
from devloop.cluster.apply.ownership import Owner, as_stored, described
from devloop.cluster.apply.prediction import merge_patch, predicted
from devloop.cluster.apply.removal import Removal, Remover, delete
from devloop.cluster.marks import annotation
from devloop.diagnostics import listing
from devloop.manifests.generated import GENERATED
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
    """One manifest on its way to the cluster. Of a `live` argument, the metadata is enough."""

    client: Client
    owner: Owner
    kind: Kind
    key: ObjectId
    manifest: Manifest
    # The user's consent to replace Secret values that something else wrote.
    overwrite: bool = False

    def kept_keys(self, live: Object | None) -> dict[str, str]:
        """Those of a whole Secret that would keep their live values, and who wrote those."""
        return dict.fromkeys(self._generated_to_keep(live), "its chart") | self._keys_to_keep(live)

    async def preview(self, live: Object | None) -> Object:
        """The object as `run` would leave it. Here, `live` must be whole."""
        try:
            if live and (entries := self._after_takeover(live, {})):
                return await self._dry_run_with(entries, live)
            return await self._send(live, force="true", dryRun="All")
        except ApiError as error:
            if live and (entries := self._after_takeover(live, self._displaced(live, error))):
                return await self._dry_run_with(entries, live)
            raise

    async def run(self, live: Object | None) -> Applied:
        path = self.kind.path_of(self.key)
        if live and self._is_secret:
            live = await self.client.get(path)
        try:
            applied = await self._displacing(live and await self._take_over(live, {}))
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

    def _body(self, live: Object | None) -> Object:
        """A Secret's `live` must be whole."""
        body = self.owner.stamped(self.manifest, self.key.namespace, live)
        if live and self._is_secret and isinstance(body["metadata"]["annotations"], dict):
            # Whatever is written after our look must not be replaced either.
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
            if (kept := self.kept_keys(live)) and body.get("data"):
                body["data"] = {key: v for key, v in body["data"].items() if key not in kept}
            if kept:
                # The next run must look again, so that it warns again or acts on consent.
                body["metadata"]["annotations"][self.owner.digest_mark(live)] = "incomplete"
            if generated := self._generated_to_keep(live):
                body["data"] = generated | (body.get("data") or {})
                marks = body["metadata"]["annotations"]
                marks[GENERATED] = " ".join(sorted([*marks.get(GENERATED, "").split(), *generated]))
        return body

    async def _send(self, live: Object | None, **options: Any) -> Object:
        reply: Object = await self.client.request(
            "PATCH",
            self.kind.path_of(self.key),
            self._body(live),
            content_type="application/apply-patch+yaml",
            having="metadata",
            fieldManager=self.owner.manager(live),
            fieldValidation="Strict",
            **options,
        )
        return reply

    def _keys_to_keep(self, live: Object | None) -> dict[str, str]:
        """The values that only the cluster has, and that the apply would replace or remove."""
        if self.overwrite or not (live and self._is_secret):
            return {}
        rendered = as_stored(self.manifest.body).get("data") or {}
        if not isinstance(rendered, dict):
            return {}
        writers = writers_of_keys(live)
        removed = {key for key, by in writers.items() if by and all(map(is_kubectl_apply, by))}
        return {
            key: writer
            for key, writer in self.owner.foreign_keys(live).items()
            if (key in rendered or key in removed)
            and dig(live, "data", key) not in ("", _canonical(rendered.get(key)))
        }

    def _generated_to_keep(self, live: Object | None) -> dict[str, str]:
        """The generated values whose keys have left the chart, as when a setting is commented out."""
        rendered = as_stored(self.manifest.body).get("data") or {}
        if self.overwrite or not (live and self._is_secret and isinstance(rendered, dict)):
            return {}
        keys = (key for key in annotation(live, GENERATED).split() if key not in rendered)
        return {key: value for key in keys if (value := dig(live, "data", key))}

    def _after_takeover(self, live: Object, displaced: Object) -> list[Object] | None:
        spared = united(fields_at(("data", key)) for key in self._keys_to_keep(live))
        return self.owner.after_takeover(live, spared, displaced)

    async def _take_over(self, live: Object, displaced: Object) -> Object:
        if (entries := self._after_takeover(live, displaced)) is None:
            return live
        unchanged = {"resourceVersion": live["metadata"]["resourceVersion"]}
        patch = {"metadata": {"managedFields": entries, **unchanged}}
        path = self.kind.path_of(self.key)
        reply: Object = await self.client.request("PATCH", path, patch, content_type=MERGE_PATCH)
        return reply

    def _displaced(self, live: Object, error: ApiError) -> Object:
        if error.status != 422 or rejection.is_immutable(error):
            return {}
        refused = [path for path, _ in rejection.faults(error, self.manifest)]
        return displaced_fields(live, self._body(live), refused)

    async def _dry_run_with(self, entries: list[Object], live: Object) -> Object:
        """The server adds the defaults to our prediction, and validates it."""
        body = predicted(live, self._body(live), entries, self.owner.manager(live))
        reply: Object = await self.client.request(
            "PATCH",
            self.kind.path_of(self.key),
            merge_patch(live, body),
            content_type=MERGE_PATCH,
            fieldValidation="Strict",
            dryRun="All",
        )
        return reply

    async def _displacing(self, live: Object | None) -> Applied:
        """If live fields make the result invalid, they become ours, so that the apply drops them."""
        try:
            return await self._forcing(live)
        except ApiError as error:
            path = self.kind.path_of(self.key)
            whole = await self.client.get(path) if live and error.status == 422 else None
            if not whole or not (displaced := self._displaced(whole, error)):
                raise
        # Nothing is taken for a manifest that has a fault of its own.
        await self._dry_run_with(self._after_takeover(whole, displaced) or [], whole)
        applied = await self._forcing(await self._take_over(whole, displaced))
        losers = [
            e["manager"] for e in entries_of(whole) if overlaps(e.get("fieldsV1", {}), displaced)
        ]
        others = listing(name for name in losers if name != self.owner.manager(whole))
        return replace(applied, overrode=applied.overrode or described(others))

    async def _until_served(self, crd: Object) -> None:
        served = [f"{crd['group']}/{v['name']}" for v in crd["versions"] if v["served"]]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CRD_PATIENCE):
                while served and not await self.client.kind(served[0], crd["names"]["kind"]):
                    await asyncio.sleep(0.05)

    async def _forcing(self, live: Object | None) -> Applied:
        """Unforced at first, since only a refusal names the other manager."""
        kept = self.kept_keys(live)
        try:
            return Applied(await self._send(live), kept=kept)
        except ApiError as error:
            others = rejection.managers_in(error)
            if error.status != 409 or not others or not live:
                raise
            return Applied(await self._send(live, force="true"), described(others), kept)


def _canonical(encoded: object) -> object:
    """Base64 may be wrapped over several lines, and the server stores it as one."""
    return "".join(encoded.split()) if isinstance(encoded, str) else encoded
