"""What an apply would change, as the API server itself works it out."""

import asyncio
from collections.abc import Iterable
from typing import Any

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.apply.absence import Declaration, absences
from devloop.cluster.apply.entries import Entry
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.cluster.apply.reconciler import Wanted
from devloop.cluster.apply.rejection import explain_rejection, is_immutable
from devloop.cluster.apply.removal import Remover
from devloop.cluster.apply.request import Applied, Apply
from devloop.cluster.apply.trouble import applied_diagnostics, unknown_kind
from devloop.diagnostics import Diagnostic
from devloop.manifests.diff import Change, diff
from devloop.manifests.masking import is_secret, secrets
from devloop.manifests.objects import Manifest, Object, ObjectId, copy, dig, walk
from devloop.model.config import Config

_TRIES_WHILE_WRITTEN = 3
_SERVERS_OWN = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


async def compare(
    client: Client, owner: Owner, inventory: Inventory, wanted: Iterable[Wanted], config: Config
) -> tuple[list[Change], list[Diagnostic]]:
    before: dict[ObjectId, Manifest] = {}
    after: dict[ObjectId, Manifest] = {}
    problems: list[Diagnostic] = []

    objects = list(wanted)
    rendered = [one.manifest for one in objects]

    async def preview(one: Wanted) -> None:
        manifest, key, kind, live = one.manifest, one.manifest.id, None, None
        result = manifest.body
        try:
            if kind := await client.kind(manifest.api_version, key.kind):
                key = client.resolve(key, kind)
                live = await client.get(kind.path_of(key))
                if live and config.images.used_by(manifest):
                    manifest = _with_live_images(manifest, live, config)
                apply = Apply(client, owner, kind, key, manifest)
                result = await apply.preview(live)
                # What a controller wrote between the two requests would pass for our change.
                for _ in range(_TRIES_WHILE_WRITTEN):
                    if live is None or _version(live) == _version(result):
                        break
                    live = await client.get(kind.path_of(key))
                    result = await apply.preview(live)
                kept = Applied(result, kept=apply.kept_keys(live))
                problems.extend(
                    applied_diagnostics(
                        apply, kept, one.origin, "pass --delete-data to `up` or `ci`"
                    )
                )
            elif fatal := (await unknown_kind(client, manifest, one.origin, rendered)).fatal:
                problems.append(fatal)
                return
        except ApiError as error:
            if live and is_immutable(error):
                live = _only(live, result)
            elif error.status != 404:  # else its namespace is still to be created
                problems.extend(await explain_rejection(client, kind, error, manifest, one.origin))
                return
        if live:
            before[key] = _comparable(live)
        after[key] = _comparable(result)

    await asyncio.gather(*map(preview, objects))
    for key, live in await _prunable(client, owner, inventory, config):
        before[key] = _comparable(live)
    return diff(dict(sorted(before.items())), dict(sorted(after.items()))), problems


async def _prunable(
    client: Client, owner: Owner, inventory: Inventory, config: Config
) -> list[tuple[ObjectId, Object]]:
    if config.partial:
        return []
    absent = absences(inventory, owner, client.namespace, Declaration.of(config))
    spared = {*absent.suspect, *(e.key for e in inventory.applied if e.variant != owner.variant)}
    remover, found = Remover(client, owner), []
    for entry in absent.items:
        if isinstance(entry, Entry) and entry.key not in spared:
            removal = await remover.remove(entry, consent=False, dry_run=True)
            kind = await client.any_version_of(entry.key, entry.api_version)
            if removal.outcome == "deleted" and kind:
                live = await client.get(kind.path_of(entry.key))
                found += [(entry.key, live)] if live else []
    return found


def _version(body: Object) -> object:
    return dig(body, "metadata", "resourceVersion")


def _with_live_images(manifest: Manifest, live: Object, config: Config) -> Manifest:
    """Nothing is built for a diff, so each built image counts as unchanged."""
    body = copy(manifest.body)
    running = {
        name: value
        for path, value in walk(live)
        if path[-1:] == ("image",) and (name := dig(live, *path[:-1], "name"))
    }
    for _, container in walk(body):
        if isinstance(container, dict) and config.images.matching(str(container.get("image", "-"))):
            container["image"] = running.get(container.get("name"), container["image"])
    return Manifest(body)


def _only(live: Any, rendered: Any) -> Any:
    """The live object without what the server filled in, for when it will not say."""
    if isinstance(live, list) and isinstance(rendered, list):
        return [_only(*pair) for pair in zip(live, rendered, strict=False)] + live[len(rendered) :]
    if isinstance(live, dict) and isinstance(rendered, dict):
        return {key: _only(value, rendered[key]) for key, value in live.items() if key in rendered}
    return live


def _comparable(body: Object) -> Manifest:
    if is_secret(body):
        secrets.learn_object(body)
    metadata = {key: value for key, value in body["metadata"].items() if key not in _SERVERS_OWN}
    for field in ("labels", "annotations"):
        marks = metadata.pop(field, None) or {}
        if theirs := {key: value for key, value in marks.items() if not key.startswith("devloop/")}:
            metadata[field] = theirs
    return Manifest({k: v for k, v in body.items() if k != "status"} | {"metadata": metadata})
