"""Which product made a cluster, and whether it runs on this machine. Nothing here connects."""

import base64
import functools
import ipaddress
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from devloop.manifests.objects import dig
from devloop.model.destination import Product
from devloop.process import environment

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# For each product: its clusters' names, and its contexts', where {} is the cluster's name.
_NAMES = {
    Product.KIND: (r"kind(-.+)?", "{}"),
    Product.K3D: (r"k3d-.+", "{}"),
    Product.MINIKUBE: (r"minikube([-_.].+)?", "minikube"),
    Product.MICROK8S: (r"microk8s([-_.].+)?", "microk8s"),
    Product.CRC: (r"api-crc-testing([-:].+)?", "crc-admin|crc-developer|[^/]+/{}/[^/]+"),
    Product.DOCKER_DESKTOP: (r"docker-(for-)?desktop([-_.].+)?", "docker-(for-)?desktop"),
    Product.RANCHER_DESKTOP: (r"rancher-desktop([-_.].+)?", "rancher-desktop"),
    Product.ORBSTACK: (r"orbstack", "orbstack"),
    Product.COLIMA: (r"colima([-_.].+)?", "{}"),
}
_THIS_MACHINE = r"(.+\.)?localhost|(kubernetes|host)\.docker\.internal"
# Names that only the product itself makes resolve.
_OWN_HOSTS = {Product.CRC: "api.crc.testing", Product.ORBSTACK: "k8s.orb.local"}
# Narrower than `is_private`, which holds for every reserved range.
_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")


@dataclass(frozen=True)
class Locality:
    product: Product | None = None
    # Why a cluster of a known product does not count as local.
    doubt: str = ""

    @property
    def is_local(self) -> bool:
        return self.product is not None and not self.doubt


def locate(context: str, name: str, cluster: dict[str, Any], file: Path) -> Locality:
    """`cluster` is the entry `name` of the kubeconfig `file`, with absolute paths."""
    # A minikube profile may have any name, even another product's.
    if _has_minikubes_ca(cluster):
        return Locality(Product.MINIKUBE, _doubt(Product.MINIKUBE, name, cluster, True))
    if not (product := _product(name, cluster, file)):
        return Locality()
    clusters, contexts = _NAMES[product]
    is_proven = re.fullmatch(clusters, name) and re.fullmatch(
        contexts.format(re.escape(name)), context
    )
    return Locality(product, _doubt(product, name, cluster, bool(is_proven)))


def _product(name: str, cluster: dict[str, Any], file: Path) -> Product | None:
    if dig(cluster, "extensions", 0, "extension", "provider") == "minikube.sigs.k8s.io":
        return Product.MINIKUBE
    for product, (clusters, _) in _NAMES.items():
        if re.fullmatch(clusters, name):
            return product
    # Early releases of these two left their mark only on the file.
    if file.name.startswith("kind-config-"):
        return Product.KIND
    return Product.K3D if file.is_relative_to(Path.home() / ".config" / "k3d") else None


def _has_minikubes_ca(cluster: dict[str, Any]) -> bool:
    variables = environment.current()
    folders = _minikube_folders(variables.get("HOME"), variables.get("MINIKUBE_HOME"))
    if path := cluster.get("certificate-authority"):
        return any(Path(os.path.normpath(path)).is_relative_to(folder) for folder in folders)
    embedded = cluster.get("certificate-authority-data")
    return bool(embedded) and any(embedded == _encoded(folder / "ca.crt") for folder in folders)


@functools.cache
def _minikube_folders(home: str | None, chosen: str | None) -> set[Path]:
    homes = (Path(each) for each in (home or Path.home(), chosen) if each)
    return {each if each.name == ".minikube" else each / ".minikube" for each in homes}


def _encoded(path: Path) -> str:
    try:
        return base64.b64encode(path.read_bytes()).decode()
    except OSError:
        return ""


def _doubt(product: Product, name: str, cluster: dict[str, Any], is_proven: bool) -> str:
    # Behind a proxy, even `localhost` is the proxy's.
    if cluster.get("proxy-url"):
        return "its server is reached through a proxy-url, so it could be anywhere"
    host = _host(str(cluster["server"]))
    address = _address(host)
    if address and (address.is_loopback or address.is_unspecified):
        return ""
    if re.fullmatch(_THIS_MACHINE, host) or host == _OWN_HOSTS.get(product):
        return ""
    if not _is_private(address) and host != _container_name(product, name):
        return f"its server, {host or 'whose address is invalid'}, is not on this machine"
    if not is_proven:
        return (
            f"its server, {host}, is not on loopback, "
            f"and neither its CA nor the context's name is one that {product} writes"
        )
    # Only on Linux does it run without a VM, and every installation has the same names.
    if product == Product.MICROK8S and sys.platform == "linux" and not _is_ours(host):
        return f"its server, {host}, is not on this machine"
    return ""


def _container_name(product: Product, name: str) -> str | None:
    """What `kind get kubeconfig --internal` gives, for use from a neighbouring container."""
    return f"{name.removeprefix('kind-')}-control-plane" if product == Product.KIND else None


def _host(server: str) -> str:
    try:
        host = urlsplit(server if "://" in server else f"//{server}").hostname
    except ValueError:
        return ""
    return (host or "").removesuffix(".")


def _address(host: str) -> Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_private(address: Address | None) -> bool:
    return address is not None and any(address in ipaddress.ip_network(net) for net in _PRIVATE)


def _is_ours(address: str) -> bool:
    """Only an address of this machine can be bound."""
    import socket  # here, since few runs come this far

    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
