"""The cluster that images are built for."""

from pathlib import Path

from devloop.model.frozen import frozen


@frozen
class Destination:
    cluster: str
    context: str
    kubectl: Path
    # `localRegistryHosting.v1` of the ConfigMap kube-public/local-registry-hosting.
    registry_hosting: str = ""
