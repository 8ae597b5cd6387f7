"""The cluster that images are built for."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Product(StrEnum):
    """A program that makes development clusters."""

    KIND = "kind"
    K3D = "k3d"
    MINIKUBE = "minikube"
    MICROK8S = "MicroK8s"
    CRC = "CRC"
    DOCKER_DESKTOP = "Docker Desktop"
    RANCHER_DESKTOP = "Rancher Desktop"
    ORBSTACK = "OrbStack"
    COLIMA = "Colima"

    @property
    def may_share_docker(self) -> bool:
        """Whether it also provides the Docker daemon, on which its pods can then run."""
        return self in (self.DOCKER_DESKTOP, self.RANCHER_DESKTOP, self.ORBSTACK, self.COLIMA)


@dataclass(frozen=True)
class Destination:
    cluster: str
    context: str
    kubectl: Path
    # `localRegistryHosting.v1` of the ConfigMap kube-public/local-registry-hosting.
    registry_hosting: str = ""
    product: Product | None = None
    is_local: bool = False
    # The run's own, whatever the Devfile does to KUBECONFIG.
    kubeconfig: Path | None = None
    # The nodes' container runtime, and the address that `docker` talks to. Empty if unknown.
    runtime: str = ""
    docker_host: str = ""
