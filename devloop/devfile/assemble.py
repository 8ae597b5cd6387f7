"""From what the Devfile declared to a frozen Config."""

from dataclasses import replace

from devloop.devfile.builtins.arguments import Selection
from devloop.devfile.builtins.cluster import Deployment
from devloop.devfile.builtins.images import declared_images, unused_image_warnings
from devloop.devfile.builtins.resources import DeclaredResources
from devloop.devfile.builtins.yaml_sources import Registered
from devloop.devfile.chart_output import CommandOutputs
from devloop.devfile.context import Context
from devloop.devfile.grouping import companions
from devloop.devfile.resources import build_resources, selected, without_objects
from devloop.devfile.yaml_calls import yaml_calls
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.generated import Sighting, Twin, generated_fields
from devloop.manifests.masking import secrets
from devloop.manifests.objects import Manifest, ObjectId
from devloop.manifests.workloads import is_workload
from devloop.model.config import Config
from devloop.model.images import Images
from devloop.model.resources import Resource
from devloop.render.hooks import is_for_another_time, left_out_warnings
from devloop.render.kustomize import KustomizeSource
from devloop.render.source import Source


def assemble(context: Context, partial: bool, notes: list[Diagnostic]) -> Config:
    manifests: list[Manifest] = []
    objects: dict[ObjectId, Manifest] = {}
    origins: dict[ObjectId, Source] = {}
    hooks: dict[ObjectId, Manifest] = {}
    namespace = context.session.kube.namespace
    # An object that names no namespace is the same as one that names the default.
    seen: dict[tuple[str, ...], ObjectId] = {}
    for source, allow_duplicates in context.state(Registered).sources:
        for manifest in source.output().manifests:
            if is_for_another_time(manifest):
                hooks[manifest.id] = manifest
                notes += left_out_warnings(manifest, source)
                # The render of a kustomization is always kustomize's own.
                manifests += [manifest] if isinstance(source, KustomizeSource) else []
                continue
            group, kind, home, name = manifest.id
            first = seen.setdefault((group, kind, home or namespace, name), manifest.id)
            if first in objects and not allow_duplicates:
                raise Problem(_twice(objects[first], origins[first], manifest, source))
            if first != manifest.id:
                objects.pop(first, None)
            manifests.append(manifest)
            objects[manifest.id], origins[manifest.id] = manifest, source

    calls, call_of = yaml_calls(context.state(Registered).calls)
    deployment, images = context.state(Deployment), declared_images(context)
    secrets.in_logs = deployment.scrub_logs
    # The Devfile may name a hook as it names any object, so hooks leave only after the grouping.
    hooks = {key: hook for key, hook in hooks.items() if key not in objects}
    nameable = objects | hooks
    workloads = [
        key for key, m in nameable.items() if is_workload(key) or images.is_workload_kind(m)
    ]
    # Finding companions parses every workload and Service, and `render` shows no resources.
    is_render = context.session.settings.command == "render"
    deployed = [key for key in workloads if key not in hooks]
    attached = {} if is_render else companions(objects, deployed, namespace)
    declared = build_resources(
        context.state(DeclaredResources), nameable, workloads, attached, notes
    )
    resources = without_objects(declared, hooks.keys())
    if images.all or any(resource.images for resource in resources.values()):
        resources = {name: _with_images(r, objects, images) for name, r in resources.items()}
        used = {name for resource in resources.values() for name in resource.images}
        used.update(name for hook in hooks.values() for name in images.used_by(hook))
        notes += unused_image_warnings(images, used, deployment.unused_images, objects.values())
    settings = context.session.settings
    # As in Tilt, arguments that the Devfile does not parse name resources.
    named = (*settings.resources, *(() if context.state(Selection).parsed else settings.args))
    enabled = _enabled(context, declared, named)
    return Config(
        tuple(manifests),
        objects,
        origins,
        calls,
        call_of,
        generated_fields(objects.values(), _twins(context)),
        resources,
        {name: resource for name, resource in resources.items() if name in enabled},
        named,
        images,
        namespace,
        frozenset(context.allowed_contexts),
        deployment.limits,
        partial,
    )


def _twins(context: Context) -> dict[Sighting, Twin]:
    found = dict(context.state(CommandOutputs).twins)
    for source in context.sources:
        found |= source.output().twins
    return found


def _with_images(resource: Resource, objects: dict[ObjectId, Manifest], images: Images) -> Resource:
    names = [name for key in resource.objects for name in images.used_by(objects[key])]
    for written in resource.images:
        if (image := images.matching(written)) is None:
            message, fix = f"no image named {written} is built here", "add a docker_build() for it"
            raise Problem(
                Diagnostic("bad-resource", message, resource.where("image_deps"), help=fix)
            )
        names.append(image.name)
    return replace(resource, images=tuple(dict.fromkeys(names)))


def _enabled(context: Context, resources: dict[str, Resource], names: tuple[str, ...]) -> set[str]:
    selection = context.state(Selection)
    if names:
        return selected(resources, names, None)
    if selection.enabled is not None:
        where = selection.site.span() if selection.site else None
        return selected(resources, selection.enabled, where)
    return set(resources)


def _twice(first: Manifest, earlier: Source, second: Manifest, later: Source) -> Diagnostic:
    both = later.definitions(second) if earlier is later else []
    place, again = both[:2] if len(both) > 1 else (earlier.locate(first), later.locate(second))
    fix = "remove one, or pass allow_duplicates=True to k8s_yaml() to let the last one win"
    found = Diagnostic("duplicate-object", f"{second.id} is defined twice", again, help=fix)
    found = found.citing(place and place.labelled("first defined here"))
    found = found.citing(earlier.call.site.span().labelled("first brought in by this call"))
    return found.citing(later.call.site.span().labelled("brought in again by this call"))
