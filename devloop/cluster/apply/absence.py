"""What the record has and the Devfile no longer does, and whether that looks meant."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from devloop.cluster.apply.entries import CustomDeploy, EmptyCall, Entry, Item
from devloop.cluster.apply.inventory import Inventory
from devloop.cluster.apply.ownership import Owner
from devloop.diagnostics import Diagnostic, count, listing
from devloop.manifests.objects import ObjectId
from devloop.model.config import Config, YamlCall


@dataclass(frozen=True)
class Declaration:
    """All that the Devfile stands for now, selected or not."""

    # Each place in the cluster that one of its objects may have.
    objects: Collection[ObjectId]
    calls: Collection[YamlCall]
    custom_deploys: Collection[str]

    @classmethod
    def of(cls, config: Config, custom_objects: Iterable[ObjectId] = ()) -> "Declaration":
        written = [*config.objects, *custom_objects]
        return cls(possible_keys(written, config.namespace), config.calls, config.custom_deploys)


def possible_keys(written: Iterable[ObjectId], namespace: str) -> set[ObjectId]:
    """Whatever each kind's scope turns out to be, so that no lookup can fail and cause a deletion."""
    return {
        ObjectId(group, kind, home, name)
        for group, kind, own, name in written
        for home in (own or namespace, "")
    }


@dataclass(frozen=True)
class Absent:
    REASON: ClassVar[str] = "came from a k8s_yaml() call that now yields nothing"

    declared: Declaration
    items: list[Entry | CustomDeploy]
    # Those that an empty call may have yielded before. A failed command often prints nothing.
    suspect: Mapping[ObjectId, YamlCall]
    # For the record: calls that are empty with nothing missing, and what it no longer needs.
    normally_empty: list[EmptyCall]
    obsolete: list[Item]

    def warnings(self, how_to_consent: str) -> list[Diagnostic]:
        fix = f"check what feeds it; if they are meant to go, remove the call, or {how_to_consent}"
        by_call: dict[YamlCall, list[ObjectId]] = {}
        for key, call in sorted(self.suspect.items(), key=lambda pair: pair[0][1:]):
            by_call.setdefault(call, []).append(key)
        return [
            Diagnostic(
                "render-empty",
                f"this call yields nothing now, so not deleting {count(len(keys), 'object')}",
                call.site.span(),
                notes=(listing(map(str, keys), 12),),
                help=fix,
            )
            for call, keys in by_call.items()
        ]


def absences(
    inventory: Inventory,
    owner: Owner,
    namespace: str,
    declared: Declaration,
    also_wanted: Collection[ObjectId] = (),
) -> Absent:
    """Of runs with these arguments and this default namespace."""
    entries = [
        entry
        for entry in inventory.applied
        if entry.variant == owner.variant
        and not entry.is_elsewhere(namespace)
        and entry.key not in declared.objects
        and entry.key not in also_wanted
    ]
    departed, taken_over = _departed_deploys(inventory, owner, namespace, declared)
    empty = {EmptyCall(call.id, owner.variant): call for call in declared.calls if call.is_empty}
    known = {mark for mark in inventory.all(EmptyCall) if mark.variant == owner.variant}
    suddenly_empty = {call.id: call for mark, call in empty.items() if mark not in known}
    suspect = _suspects(entries, suddenly_empty, {call.id for call in declared.calls})
    blamed = set(suspect.values())
    normally_empty = [m for m, call in empty.items() if m not in known and call not in blamed]
    obsolete = [*(known - empty.keys()), *taken_over]
    return Absent(declared, [*entries, *departed], suspect, normally_empty, obsolete)


def _suspects(
    absent: list[Entry], suddenly_empty: Mapping[str, YamlCall], present: set[str]
) -> dict[ObjectId, YamlCall]:
    found = {}
    for entry in absent if suddenly_empty else ():
        if entry.call in suddenly_empty:
            found[entry.key] = suddenly_empty[entry.call]
        elif entry.call not in present:
            # Editing a call gives it a new id, so an empty one may be this very call with a typo.
            found[entry.key] = next(iter(suddenly_empty.values()))
    return found


def _departed_deploys(
    inventory: Inventory, owner: Owner, namespace: str, declared: Declaration
) -> tuple[list[CustomDeploy], list[Item]]:
    """Also the items of those whose objects all have a new home, as after a change of name."""
    departed: list[CustomDeploy] = []
    taken_over: list[Item] = []
    for deploy in inventory.all(CustomDeploy):
        is_this_runs = (deploy.variant, deploy.namespace) == (owner.variant, namespace)
        if is_this_runs and deploy.resource not in declared.custom_deploys:
            objects = inventory.objects_of(deploy)
            if objects and all(entry.key in declared.objects for entry in objects):
                taken_over += [deploy, *objects]
            else:
                departed.append(deploy)
    return departed, taken_over
