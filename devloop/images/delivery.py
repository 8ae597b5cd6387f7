"""How images get to a cluster, and what they are called on the way."""

import os
import re
from dataclasses import dataclass

from devloop.manifests.objects import dig
from devloop.manifests.reader import YamlError, parse
from devloop.model.destination import Destination
from devloop.model.images import Image, Registry

_SHARED_DAEMONS = ("docker-desktop", "docker-for-desktop", "orbstack", "rancher-desktop", "colima")
_PUSH = ("docker", "push")


@dataclass(frozen=True)
class Delivery:
    description: str
    # Takes the reference as its last argument. Empty if the cluster sees Docker's images.
    command: tuple[str, ...] = ()
    registry: Registry | None = None

    def local_name(self, image: Image, tag: str) -> str:
        repository, registry = image.reference.repository, self.registry
        if registry is None:
            return f"{repository}:{tag}"
        if registry.single_name:
            return f"{registry.host}/{registry.single_name}:{repository.split('/')[-1]}-{tag}"
        if repository.startswith(f"{registry.host}/"):
            return f"{repository}:{tag}"
        return f"{registry.host}/{re.sub('[/:@]', '_', repository).lower()}:{tag}"

    def cluster_name(self, local: str) -> str:
        registry = self.registry
        if registry and registry.host_from_cluster and local.startswith(f"{registry.host}/"):
            return registry.host_from_cluster + local.removeprefix(registry.host)
        return local


def choose_delivery(destination: Destination, default: Registry | None) -> Delivery:
    cluster = destination.cluster
    if announced := _announced(destination.registry_hosting):
        how = f"pushing to {announced.host}, the registry that the cluster announces"
        return Delivery(how + " in place of default_registry()" * bool(default), _PUSH, announced)
    if default:
        return Delivery(f"pushing to {default.host}, the default registry", _PUSH, default)
    if cluster == "kind" or cluster.startswith("kind-"):
        load = ("kind", "load", "docker-image", f"--name={cluster.removeprefix('kind-')}")
        return Delivery("loading with kind, since the cluster announces no registry", load)
    if cluster.startswith("k3d-"):
        load = ("k3d", "image", "import", f"--cluster={cluster.removeprefix('k3d-')}")
        return Delivery("importing with k3d, since the cluster announces no registry", load)
    if cluster.startswith(_SHARED_DAEMONS) or os.environ.get("MINIKUBE_ACTIVE_DOCKERD") == cluster:
        return Delivery(f"leaving it in the Docker daemon that {cluster} shares")
    if cluster.startswith("minikube"):
        load = ("minikube", "image", "load", f"--profile={cluster}")
        return Delivery("loading with minikube, since the cluster announces no registry", load)
    return Delivery("pushing under its own name, since no registry is set or announced", _PUSH)


def _announced(hosting: str) -> Registry | None:
    try:
        fields = dig(parse(hosting), 0)
    except YamlError:
        return None
    host, inside = dig(fields, "host"), dig(fields, "hostFromContainerRuntime")
    return Registry(str(host), str(inside or "")) if host else None
