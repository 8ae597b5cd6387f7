"""Which objects go first. Deletion runs the other way, with custom resources first of all."""

from devloop.manifests.kinds import is_custom
from devloop.manifests.objects import ObjectId
from devloop.manifests.workloads import is_workload

TIERS = 4
_DEFINITIONS = ("Namespace", "CustomResourceDefinition")
# These send requests to a workload, and would fail them until it is up.
_INTERCEPTORS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService")


def tier(key: ObjectId) -> int:
    if is_workload(key) or is_custom(key):
        return 2
    if key.kind in _DEFINITIONS:
        return 0
    return 3 if key.kind in _INTERCEPTORS else 1


def removal_rank(key: ObjectId) -> int:
    """An operator must outlive its custom resources, to clear their finalizers."""
    return 0 if is_custom(key) else TIERS - tier(key)
