"""Whether a cluster's pods run on the Docker daemon that builds the images."""

import os
import re

from devloop.model.destination import Destination, Product
from devloop.process import environment

# Each product may put its daemon here, so this socket tells nothing.
_DEFAULT_SOCKETS = ("/var/run/docker.sock", "/run/docker.sock")
_SOCKETS = {
    Product.DOCKER_DESKTOP: r"/\.docker/(run|desktop)/|/com\.docker\.docker/|/docker-desktop/",
    Product.RANCHER_DESKTOP: r"/\.rd/|/rancher-desktop/",
    Product.ORBSTACK: r"/\.orbstack/",
}


def why_not_shared(destination: Destination) -> str:
    """Empty unless the nodes' runtime or Docker's address shows that they do not."""
    product, runtime = destination.product, destination.runtime
    # Docker Desktop's containerd nodes pull from its daemon, through a mirror of their own.
    if runtime not in ("", "docker") and product != Product.DOCKER_DESKTOP:
        return f"{product} runs pods on {runtime}, which does not see Docker's images"
    host = environment.current().get("DOCKER_HOST") or destination.docker_host
    if "://" not in host or _is_its_socket(destination, host):
        return ""
    return f"docker talks to {host}, which is not the daemon of {destination.cluster}"


def _is_its_socket(destination: Destination, host: str) -> bool:
    scheme, _, path = host.partition("://")
    if scheme != "unix":
        # Docker Desktop can also listen on a local port.
        is_port = re.fullmatch(r"(localhost|127\.0\.0\.1):2375", path)
        return destination.product == Product.DOCKER_DESKTOP and bool(is_port)
    real = os.path.realpath(path)
    if destination.product in _SOCKETS:
        pattern = _SOCKETS[destination.product]
    else:
        # Each Colima profile has a daemon and a folder of its own, wherever COLIMA_HOME is.
        profile = re.escape(destination.cluster.partition("-")[2] or "default")
        pattern = rf"/({profile}|\.{re.escape(destination.cluster)})/docker\.sock$"
    return real in _DEFAULT_SOCKETS or any(re.search(pattern, each) for each in (path, real))
