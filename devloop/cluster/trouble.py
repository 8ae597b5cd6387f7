"""Diagnostics for an object that cannot be applied yet."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from devloop.cluster.apply import NeedsRecreating
from devloop.cluster.client import ApiError, Client
from devloop.cluster.rejection import faults, spelt
from devloop.diagnostics import Diagnostic, listing
from devloop.manifests.objects import Manifest, dig
from devloop.manifests.workloads import is_custom
from devloop.model.config import Origin


@dataclass
class Retry(Exception):
    """With `fatal`, it is an error now, though it may still pass by itself."""

    reason: str
    fatal: Diagnostic | None = None


def waiting_diagnostic(manifest: Manifest, origin: Origin, wait: Retry) -> Diagnostic:
    return Diagnostic(
        "apply-waiting",
        f"{manifest.id} is not applied yet",
        origin.locate(manifest),
        notes=(wait.reason,),
        help="devloop keeps trying",
    )


def immutable_diagnostic(manifest: Manifest, origin: Origin, needed: NeedsRecreating) -> Diagnostic:
    if needed.error is None:
        message, fix = f"{manifest.id} cannot run again: {needed.obstacle}", "delete it yourself"
        return Diagnostic("apply-refused", message, origin.locate(manifest), help=fix)
    path, reason = faults(needed.error, manifest)[0]
    fix = "undo the change; or press R or pass --recreate, to delete the object and create it anew"
    if needed.obstacle:
        fix = f"undo the change, or delete the object yourself: {needed.obstacle}"
    return Diagnostic(
        "immutable-field",
        f"{spelt(path)} of {manifest.id} cannot be changed in place",
        origin.locate(manifest, path),
        notes=(reason,),
        help=fix,
    )


async def unknown_kind(
    client: Client, manifest: Manifest, origin: Origin, rendered: Iterable[Manifest]
) -> Retry:
    key, version = manifest.id, manifest.api_version
    crds = (m for m in rendered if m.id.kind == "CustomResourceDefinition")
    of_group = (crd for crd in crds if crd.id.name.partition(".")[2] == key.group)
    other = await client.any_version_of(key, version)
    if other is None and any(
        dig(crd.body, "spec", "names", "kind") == key.kind for crd in of_group
    ):
        return Retry(f"waiting for the CRD of {key.kind}")
    if other and other.api_version == version:
        return Retry("its CRD has just arrived")
    fix = "install its CRD, or add that to the Devfile" if is_custom(key) else "check the spelling"
    if other:
        fix = f"write apiVersion: {other.api_version}"
    elif not is_custom(key):
        with contextlib.suppress(ApiError):
            served = [
                v
                for v in ("v1", "apps/v1", "batch/v1", "networking.k8s.io/v1")
                if await client.kind(v, key.kind)
            ]
            fix = f"write apiVersion: {listing(served)}" if served else fix
    message = f"the cluster has no kind {key.kind} in {version}"
    where = origin.locate(manifest, ("apiVersion",) if "apiVersion" in fix else ("kind",))
    return Retry(message, Diagnostic("unknown-kind", message, where, help=fix))
