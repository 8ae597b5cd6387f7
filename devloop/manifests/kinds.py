"""What is known about Kubernetes' own kinds."""

from devloop.manifests.objects import ObjectId

# For each built-in group, the kinds that hold nothing but what their manifest says.
# A kind that is missing here is taken to hold data.
_STATELESS = {
    "": (
        "ConfigMap Endpoints LimitRange Pod PodTemplate ReplicationController ResourceQuota "
        "Secret Service ServiceAccount"
    ),
    "admissionregistration.k8s.io": (
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"
    ),
    "apiextensions.k8s.io": "",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "ClusterTrustBundle PodCertificateRequest",
    "coordination.k8s.io": "Lease LeaseCandidate",
    "discovery.k8s.io": "EndpointSlice",
    "events.k8s.io": "",
    "extensions": "DaemonSet Deployment Ingress NetworkPolicy PodSecurityPolicy ReplicaSet",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "internal.apiserver.k8s.io": "",
    "networking.k8s.io": "Ingress IngressClass NetworkPolicy",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget PodSecurityPolicy",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass ResourceClaim ResourceClaimTemplate",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSIStorageCapacity StorageClass VolumeAttributesClass",
    "storagemigration.k8s.io": "",
}
BUILT_IN_GROUPS = frozenset(_STATELESS)


def is_custom(key: ObjectId) -> bool:
    """A CRD's group has a dot, so a group without one is built in or misspelt."""
    return "." in key.group and key.group not in BUILT_IN_GROUPS


def is_stateless(key: ObjectId) -> bool:
    return key.kind in _STATELESS.get(key.group, "").split()


def has_keys(key: ObjectId) -> bool:
    return key[:2] in (("", "ConfigMap"), ("", "Secret"))
