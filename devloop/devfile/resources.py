"""From the objects and the Devfile's declarations to the resources to deploy."""

import functools
import graphlib
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from typing import Any, NoReturn

from devloop.devfile import grouping
from devloop.devfile.builtins.resources import Adjustment, DeclaredResources
from devloop.diagnostics import Diagnostic, Problem, Span, listing, nearest
from devloop.manifests.objects import Manifest, ObjectId
from devloop.model.resources import UNCATEGORIZED, Resource


def build_resources(
    declared: DeclaredResources,
    objects: Mapping[ObjectId, Manifest],
    workloads: list[ObjectId],
    companions: Mapping[ObjectId, ObjectId],
    notes: list[Diagnostic],
) -> dict[str, Resource]:
    """Each comes after those that it depends on."""
    builder = _Builder(declared, objects)
    for key, name in zip(
        workloads, grouping.workload_names(workloads, declared.namer), strict=True
    ):
        builder.add(Resource(name, objects=(key,), manual=declared.manual))
    for task in declared.tasks:
        builder.add(
            task if task.name in declared.own_mode else replace(task, manual=declared.manual)
        )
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
            resource,
            objects=tuple(key for key in resource.objects if key not in keys),
            depends_on=tuple(other for other in resource.depends_on if other not in emptied),
        )
        for name, resource in resources.items()
        if name not in emptied
    }


class _Builder:
    def __init__(self, declared: DeclaredResources, objects: Mapping[ObjectId, Manifest]) -> None:
        self._declared = declared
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
        where = functools.partial(call.site.argument, "objects")
        taken = [grouping.pick(fragment, list(self._free), where) for fragment in call.objects]
        fields: dict[str, Any] = {
            name: (*getattr(resource, name), *value) if isinstance(value, tuple) else value
            for name, value in call.fields.items()
        }
        objects = tuple(dict.fromkeys([*resource.objects, *taken]))
        name = call.new_name or resource.name
        self.add(replace(resource, name=name, site=call.site, objects=objects, **fields))

    def place_the_rest(self, companions: Mapping[ObjectId, ObjectId]) -> None:
        home = {key: name for name, resource in self.resources.items() for key in resource.objects}
        joining: dict[str, list[ObjectId]] = {}
        for key in self._free:
            joining.setdefault(
                home[companions[key]] if key in companions else UNCATEGORIZED, []
            ).append(key)
        for name, keys in joining.items():
            resource = self.resources.get(name) or Resource(name, manual=self._declared.manual)
            self.resources[name] = replace(resource, objects=(*resource.objects, *keys))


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
