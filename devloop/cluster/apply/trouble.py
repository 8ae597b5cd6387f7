"""Diagnostics for an object that cannot be applied yet."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass

from devloop.cluster.api.client import ApiError, Client
from devloop.cluster.apply.ownership import as_stored
from devloop.cluster.apply.rejection import faults, spelt
from devloop.cluster.apply.removal import how_to_consent
from devloop.cluster.apply.repeats import repeats_in
from devloop.cluster.apply.request import Applied, Apply, NeedsRecreating
from devloop.diagnostics import Diagnostic, listing
from devloop.manifests.kinds import is_custom
from devloop.manifests.objects import Manifest, dig
from devloop.manifests.workloads import is_workload
from devloop.model.config import Origin
from devloop.model.settings import Settings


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


def applied_diagnostics(
    apply: Apply, applied: Applied, origin: Origin, consent: str
) -> list[Diagnostic]:
    manifest, found = apply.manifest, []
    if applied.overrode:
        message = (
            f"fields of {apply.key} were set by {applied.overrode}, and devloop took them over"
        )
        fix = "to let another manager keep a field, leave it out of the manifest"
        found.append(Diagnostic("fields-taken", message, origin.locate(manifest), help=fix))
    if applied.kept:
        rendered = as_stored(manifest.body).get("data") or {}
        fix = "leave the key out of your files; or, to replace it"
        if applied.kept.keys().isdisjoint(rendered):
            fix = "add the key to your files; or, to remove it"
        found.append(
            Diagnostic(
                "value-kept",
                f"{apply.key} keeps its live value for {listing(applied.kept)}",
                origin.locate(manifest),
                notes=(f"it was written by {listing(dict.fromkeys(applied.kept.values()))}",),
                help=f"{fix}, {consent}",
            )
        )
    return found


def repeat_diagnostics(manifest: Manifest, origin: Origin) -> list[Diagnostic]:
    """For variables and ports. Other repeated entries are merged with nothing lost."""
    # Spares parsing the largest objects, such as CRDs.
    repeats = repeats_in(manifest.body) if is_workload(manifest.id) else []
    found = []
    for repeat in (each for each in repeats if each.path[-1] in ("env", "ports")):
        entries = dig(manifest.body, *repeat.path)
        earlier, later = entries[repeat.earlier], entries[repeat.later]
        what = "the variable" if repeat.path[-1] == "env" else "port"
        warning = Diagnostic(
            "entry-repeated",
            f"{manifest.id} lists {what} {later[repeat.key]} twice, and the later one wins",
            origin.locate(manifest, (*repeat.path, repeat.later, repeat.key)),
            help="remove one of the two",
        )
        if (name := earlier.get("name")) and later.get("name", name) != name:
            warning = warning.noting(f"a Service cannot find this port by the name {name}")
        found.append(warning)
    return found


def immutable_diagnostic(
    manifest: Manifest, origin: Origin, needed: NeedsRecreating, settings: Settings
) -> Diagnostic:
    way_out = "press R or pass --recreate, to delete the object and create it anew"
    if (objection := needed.objection) and objection.outcome == "withheld":
        consent = how_to_consent(settings, "--recreate --delete-data")
        way_out = f"{consent} to create it anew, though it {objection.reason}"
    elif objection:
        reason = objection.reason if objection.outcome == "left" else f"it {objection.reason}"
        way_out = f"delete the object yourself: {reason}, so devloop will not"
    if needed.error is None:
        message = f"{manifest.id} cannot run again"
        return Diagnostic("apply-refused", message, origin.locate(manifest), help=way_out)
    path, reason = faults(needed.error, manifest)[0]
    fix = f"undo the change; or {way_out}"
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
