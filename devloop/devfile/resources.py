"""From the objects and the Devfile's declarations to the resources to deploy."""

import functools
import graphlib
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from devloop.devfile import grouping
from devloop.devfile.builtins.resources import Adjustment, DeclaredResources
from devloop.diagnostics import Diagnostic, Problem, Span, listing, nearest
from devloop.manifests.objects import Manifest, ObjectId
from devloop.model.resources import (
    UNCATEGORIZED,
    KubernetesSpec,
    LocalSpec,
    PodOptions,
    Resource,
    Spec,
)

T = TypeVar("T", Resource, PodOptions)


def build_resources(
    declared: DeclaredResources,
    objects: Mapping[ObjectId, Manifest],
    workloads: list[ObjectId],
    companions: Mapping[ObjectId, ObjectId],
    notes: list[Diagnostic],
) -> dict[str, Resource]:
    """Each comes after those that it depends on."""
    builder = _Builder(declared, objects, notes)
    for key, name in zip(
        workloads, grouping.workload_names(workloads, declared.namer), strict=True
    ):
        builder.add(Resource(name, KubernetesSpec((key,)), manual=declared.manual))
    for resource in declared.commands:
        has_own_mode = resource.name in declared.own_mode
        builder.add(resource if has_own_mode else replace(resource, manual=declared.manual))
    for adjustment in declared.adjustments:
        builder.adjust(adjustment)
    builder.place_the_rest(companions)
    return _in_order(builder.resources, notes)


def selected(
    resources: Mapping[str, Resource], names: Collection[str], where: Span | None
) -> set[str]:
    """With what they depend on, and the objects that belong to no resource."""
    for name in names:
        if name not in resources:
            _no_such_resource(name, resources, where)
    queue = list(names)
    for name in queue:
        shared = (
            [UNCATEGORIZED] if UNCATEGORIZED in resources and resources[name].needs_cluster else []
        )
        queue += [other for other in (*resources[name].depends_on, *shared) if other not in queue]
    return set(queue)


def without_objects(resources: dict[str, Resource], keys: Set[ObjectId]) -> dict[str, Resource]:
    """A resource that has no other objects goes too, and nothing waits for it."""
    if not keys:
        return resources
    emptied = {name for name, r in resources.items() if r.objects and keys >= set(r.objects)}
    return {
        name: replace(
            _with_objects(resource, [key for key in resource.objects if key not in keys]),
            depends_on=tuple(other for other in resource.depends_on if other not in emptied),
        )
        for name, resource in resources.items()
        if name not in emptied
    }


class _Builder:
    def __init__(
        self,
        declared: DeclaredResources,
        objects: Mapping[ObjectId, Manifest],
        notes: list[Diagnostic],
    ) -> None:
        self._declared, self._notes = declared, notes
        self._free = dict.fromkeys(objects)
        self.resources: dict[str, Resource] = {}

    def add(self, resource: Resource) -> None:
        if other := self.resources.get(resource.name):
            message, fix = f"two resources are named {resource.name}", "rename one"
            raise Problem(
                Diagnostic("bad-resource", message, resource.where(), help=fix).citing(
                    other.where()
                )
            )
        self.resources[resource.name] = resource
        for key in resource.objects:
            self._free.pop(key, None)

    def adjust(self, call: Adjustment) -> None:
        fresh = Resource(call.workload, manual=self._declared.manual)
        if call.workload not in (*self.resources, "", UNCATEGORIZED):
            _no_such_resource(call.workload, self.resources, call.site.argument("workload", 0))
        resource = self.resources.pop(call.workload, fresh)
        name, spec = call.new_name or resource.name, self._adjusted(resource, call)
        self.add(replace(_added_to(resource, call.fields), name=name, site=call.site, spec=spec))

    def _adjusted(self, resource: Resource, call: Adjustment) -> Spec:
        spec, where = resource.spec, functools.partial(call.site.argument, "objects")
        taken = [grouping.pick(fragment, list(self._free), where) for fragment in call.objects]
        if taken and not isinstance(spec, KubernetesSpec):
            message = f"{resource.name} runs a command of its own, so `objects` do not join it"
            fix = (
                "they are deployed by themselves; use new_name and objects to give them a resource"
            )
            self._notes.append(Diagnostic("resource-warning", message, where(), help=fix))
        spec = _with_objects(resource, [*resource.objects, *taken]).spec
        if not isinstance(spec, LocalSpec):
            return replace(spec, pods=_added_to(spec.pods, call.pod_options))
        if call.pod_options:
            message = f"{resource.name} is a local_resource, so options for pods have no effect"
            self._notes.append(
                Diagnostic("resource-warning", message, call.site.span(), help="remove them")
            )
        return spec

    def place_the_rest(self, companions: Mapping[ObjectId, ObjectId]) -> None:
        home = {key: name for name, resource in self.resources.items() for key in resource.objects}
        joining: dict[str, list[ObjectId]] = {}
        for key in self._free:
            joining.setdefault(
                home[companions[key]] if key in companions else UNCATEGORIZED, []
            ).append(key)
        for name, keys in joining.items():
            resource = self.resources.get(name) or Resource(name, manual=self._declared.manual)
            self.resources[name] = _with_objects(resource, [*resource.objects, *keys])


def _with_objects(resource: Resource, keys: Iterable[ObjectId]) -> Resource:
    if not isinstance(resource.spec, KubernetesSpec):
        return resource
    return replace(resource, spec=replace(resource.spec, objects=tuple(dict.fromkeys(keys))))


def _added_to(value: T, given: Mapping[str, Any]) -> T:
    """As in Tilt, a second k8s_resource() adds to lists and replaces the rest."""
    fields = dict(given)
    for name, new in given.items():
        if isinstance(new, tuple):
            fields[name] = getattr(value, name) + new
    return replace(value, **fields)


def _in_order(resources: dict[str, Resource], notes: list[Diagnostic]) -> dict[str, Resource]:
    for resource in list(resources.values()):
        if unknown := [name for name in resource.depends_on if name not in resources]:
            guess = nearest(unknown[0], resources)
            message = (
                f"{resource.name} depends on {listing(unknown)}, but there is no such resource"
            )
            fix = f"did you mean `{guess}`?" if guess else "remove it from resource_deps"
            notes.append(
                Diagnostic("resource-warning", message, resource.where("resource_deps"), help=fix)
            )
            known = tuple(name for name in resource.depends_on if name in resources)
            resources[resource.name] = replace(resource, depends_on=known)
    try:
        order = graphlib.TopologicalSorter({name: r.depends_on for name, r in resources.items()})
        return {name: resources[name] for name in order.static_order()}
    except graphlib.CycleError as error:
        ring = error.args[1][::-1]
        message = "these resources wait for each other: " + " → ".join(ring)
        where = resources[ring[0]].where("resource_deps")
        raise Problem(
            Diagnostic("bad-resource", message, where, help="remove one dependency")
        ) from None


def _no_such_resource(name: str, resources: Collection[str], where: Span | None) -> NoReturn:
    longer = [other for other in resources if other.startswith(f"{name.lower()}:")]
    guess = nearest(name, resources)
    fix = (
        f"did you mean `{guess}`?"
        if guess
        else f"the resources are {listing(resources, 10) or 'none'}"
    )
    if longer:
        fix = f"several workloads have that name: write {' or '.join(longer)}"
    raise Problem(Diagnostic("bad-resource", f"there is no resource named {name}", where, help=fix))
