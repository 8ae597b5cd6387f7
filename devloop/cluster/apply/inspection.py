"""What a deletion would cost. Only what the files can bring back may go unasked."""

import asyncio

from devloop.cluster.api.client import Client, Kind
from devloop.cluster.apply.managed_fields import (
    entries_of,
    is_devloops,
    project_labels,
    writers_of_keys,
)
from devloop.cluster.apply.ownership import Owner, comes_from_files
from devloop.cluster.apply.survey import Gap, Seen, Survey, stored_kinds, survey
from devloop.cluster.marks import PREEXISTING, annotation, is_terminating, keep_mark
from devloop.diagnostics import listing
from devloop.manifests.generated import GENERATED
from devloop.manifests.kinds import BUILT_IN_GROUPS, has_keys, is_custom, is_stateless
from devloop.manifests.objects import Object, ObjectId, dig

_NAMESPACE = ("", "Namespace")
_CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
_STATEFUL_SET = ("apps", "StatefulSet")
# Controllers copy their owner's labels or annotations to these.
_COPIES = ("ReplicaSet", "ControllerRevision", "Endpoints", "EndpointSlice")
# The garbage collector's own, which run nobody's clean-up.
_PLAIN_FINALIZERS = ("foregroundDeletion", "orphan")


class Inspector:
    """For one round of deletions: what it has seen of the cluster is not kept beyond that.

    Each reason is a phrase to follow the object's name. An error of the server raises ApiError,
    since not knowing is no reason to delete.
    """

    def __init__(self, client: Client, owner: Owner) -> None:
        self._client, self._owner = client, owner
        self._kinds: asyncio.Task[tuple[list[Kind], list[Gap]]] | None = None
        self._surveys: dict[str, asyncio.Task[Survey]] = {}

    async def why_withheld(self, key: ObjectId, live: Object) -> str:
        """What the files could not bring back, if this object were deleted."""
        if reason := _own_loss(key, live):
            return await self._what_it_holds(key, live) or reason
        around = await self._survey(key.namespace)
        for dependent in around.dependents(live):
            if reason := await self._loss_of(dependent, key):
                return f"owns {dependent.kind.name} {dependent.key.name}, which {reason}"
        if is_custom(key) and (unseen := _hiding_data(around)):
            return f"may own data, and devloop cannot list {listing(unseen)}"
        for gap in around.gaps:
            if gap.group in BUILT_IN_GROUPS and not gap.is_forbidden:
                raise gap.error
        return ""

    async def why_blocked(self, key: ObjectId, live: Object) -> str:
        """What would go with it that even the user's consent does not cover."""
        for dependent in (await self._survey(key.namespace)).dependents(live):
            if self._is_anothers(dependent):
                return f"owns {dependent.kind.name} {dependent.key.name}, which must stay"
        contents = await self._contents(key, live)
        for seen in contents.objects:
            is_rendered = _applies_for(seen) and not is_terminating(seen.head)
            if is_rendered or self._is_anothers(seen):
                return f"holds {seen.kind.name} {seen.key.name}, which must stay"
        if contents.gaps:
            unseen = listing(map(str, contents.gaps))
            return f"may hold what must stay, and devloop cannot list {unseen}"
        return ""

    async def _what_it_holds(self, key: ObjectId, live: Object) -> str:
        """Named, since consent to a Namespace or CRD covers what others have put there."""
        strangers = [
            f"{seen.kind.name} {seen.key.name}"
            for seen in (await self._contents(key, live)).objects
            if not (seen.owners or _applies_for(seen) or _is_in_every_namespace(seen))
        ]
        return f"holds {listing(sorted(strangers), 6)}, which your files lack" if strangers else ""

    def _is_anothers(self, seen: Seen) -> bool:
        if seen.kind.name in _COPIES or is_terminating(seen.head):
            return False
        projects = _applies_for(seen)
        existed_before = projects and annotation(seen.head, PREEXISTING)
        return bool(keep_mark(seen.head) or existed_before or projects - self._owner.labels)

    async def _loss_of(self, dependent: Seen, root: ObjectId) -> str:
        key, body = dependent.key, dependent.head
        if has_keys(key) or key[:2] == _STATEFUL_SET:
            if (whole := await self._client.get(dependent.kind.path_of(key))) is None:
                return ""
            body = whole
        # An operator finds such claims by their names, and may delete them with its resource.
        if is_custom(root) and dig(body, "spec", "volumeClaimTemplates"):
            return "has volume claims"
        return _own_loss(key, body)

    async def _contents(self, key: ObjectId, live: Object) -> Survey:
        """Of a Namespace or CRD. Always afresh, since this very round may have emptied it."""
        if key[:2] not in (_NAMESPACE, _CRD):
            return Survey()
        kinds, undiscovered = await self._stored_kinds()
        if key[:2] == _NAMESPACE:
            found = await survey(self._client, (k for k in kinds if k.namespaced), key.name)
            return Survey(found.objects, found.gaps + undiscovered)
        defined = (live["spec"]["group"], live["spec"]["names"]["kind"])
        return await survey(self._client, (k for k in kinds if (k.group, k.name) == defined))

    async def _stored_kinds(self) -> tuple[list[Kind], list[Gap]]:
        self._kinds = self._kinds or asyncio.create_task(stored_kinds(self._client))
        return await asyncio.shield(self._kinds)

    async def _survey(self, namespace: str) -> Survey:
        if namespace not in self._surveys:
            self._surveys[namespace] = asyncio.create_task(self._look_around(namespace))
        return await asyncio.shield(self._surveys[namespace])

    async def _look_around(self, namespace: str) -> Survey:
        """Wherever an object of this namespace, or of none, may have dependents."""
        kinds, undiscovered = await self._stored_kinds()
        found = await survey(self._client, kinds, namespace)
        # The garbage collector never takes a cluster-wide object for a namespaced owner's sake.
        in_reach = {(k.group, k.name) for k in kinds if k.namespaced or not namespace}
        gaps = [gap for gap in found.gaps if (gap.group, gap.kind) in in_reach]
        return Survey(found.objects, gaps + undiscovered)


def _own_loss(key: ObjectId, live: Object) -> str:
    if is_custom(key) and not key.group.endswith("snapshot.storage.k8s.io"):
        finalizers = live["metadata"].get("finalizers", [])
        if finalizers := [name for name in finalizers if name not in _PLAIN_FINALIZERS]:
            return f"has the finalizer {listing(finalizers)}"
        return ""
    if not is_stateless(key):
        return "may hold data"
    if dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
        return "would take its volume claims with it"
    if has_keys(key):
        writers = writers_of_keys(live)
        if foreign := [name for name in writers if not any(map(comes_from_files, writers[name]))]:
            return f"has keys that something else wrote: {listing(foreign)}"
        if annotation(live, GENERATED):
            return "holds a value that its chart generated"
    return ""


def _applies_for(seen: Seen) -> set[str]:
    """The projects that applied it. A controller may have copied their labels to other objects."""
    entries = (entry for entry in entries_of(seen.head) if is_devloops(entry["manager"]))
    return {label for entry in entries for label in project_labels(entry)}


def _is_in_every_namespace(seen: Seen) -> bool:
    key = seen.key
    is_default = (key.kind, key.name) in (
        ("ServiceAccount", "default"),
        ("ConfigMap", "kube-root-ca.crt"),
    )
    is_record = key.kind == "ConfigMap" and key.name.startswith("devloop-")
    return is_default or is_record or key.kind in _COPIES


def _hiding_data(around: Survey) -> list[str]:
    """The unseen kinds that could hold data themselves, or own something that was seen."""
    owners = {reference["kind"] for seen in around.objects for reference in seen.owners}

    def is_harmless(gap: Gap) -> bool:
        key = ObjectId(gap.group, gap.kind, "", "")
        may_hold_data = not is_stateless(key) or has_keys(key) or key[:2] == _STATEFUL_SET
        return not may_hold_data and gap.kind not in owners

    return [str(gap) for gap in around.gaps if not is_harmless(gap)]
