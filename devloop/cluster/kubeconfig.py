"""The context that this run uses, whether it is for development, and pinning it for children."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devloop.diagnostics import Diagnostic, listing, nearest
from devloop.manifests.objects import dig
from devloop.manifests.reader import YamlError, decode, parse
from devloop.process.files import private_folder, replace_file

_LOCAL_PREFIXES = (
    "minikube",
    "docker-desktop",
    "docker-for-desktop-cluster",
    "kind-",
    "k3d-",
    "microk8s",
    "api-crc-testing",
    "krucible-",
    "rancher-desktop",
    "colima",
)
_LOCAL_NAMES = ("kind", "orbstack")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_NOWHERE = {"server": "http://127.0.0.1:1"}


@dataclass(frozen=True)
class KubeContext:
    """`name` is empty if there is none, and `absence` then says why."""

    name: str = ""
    namespace: str = "default"
    cluster: str = ""
    is_local: bool = False
    absence: str = ""
    files: tuple[Path, ...] = ()
    entries: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def refusal(self, allowed: bool) -> Diagnostic | None:
        if not self.name:
            fix = "start a local cluster (kind, k3d, minikube), or name a context with --context"
            return Diagnostic("no-cluster", f"there is no cluster: {self.absence}", help=fix)
        if self.is_local or allowed:
            return None
        return Diagnostic(
            "context-refused",
            f"context {self.name} is not known to be a development cluster",
            notes=(f"its cluster is {self.cluster}",),
            help=f"if it is one, add allow_k8s_contexts({json.dumps(self.name)}) to the Devfile; "
            "or choose another with --context",
        )


def read_context(wanted: str | None, namespace: str | None) -> KubeContext:
    listed = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    files = tuple(Path(p).absolute() for p in listed.split(os.pathsep) if os.path.exists(p))
    named: dict[tuple[str, str], tuple[Any, Path]] = {}
    for path in files:
        try:
            (config, *_) = (*parse(decode(path.read_bytes())), None)
        except (OSError, YamlError) as error:
            reason = (
                error.strerror if isinstance(error, OSError) else f"line {error.line} is invalid"
            )
            return KubeContext(absence=f"{path} cannot be read: {reason}")
        # As in kubectl, the first file to set something wins.
        wanted = wanted or dig(config, "current-context")
        for kind in ("context", "cluster", "user"):
            for item in dig(config, f"{kind}s") or []:
                named.setdefault((kind, str(dig(item, "name"))), (dig(item, kind) or {}, path))

    default = namespace or "default"
    if not wanted:
        why = "the kubeconfig has no current context" if files else "no kubeconfig was found"
        return KubeContext(namespace=default, absence=why)
    if ("context", str(wanted)) not in named:
        names = [name for kind, name in named if kind == "context"]
        others = nearest(str(wanted), names) or listing(names, 5) or "none"
        return KubeContext(
            namespace=default, absence=f"no context is named {wanted} (try {others})"
        )
    context, _ = named["context", str(wanted)]
    name = str(dig(context, "cluster"))
    cluster, home = named.get(("cluster", name), ({}, Path()))
    if not dig(cluster, "server"):
        return KubeContext(namespace=default, absence=f"context {wanted} names no server")
    cluster = _with_absolute_paths(cluster, home)
    user = _with_absolute_paths(*named.get(("user", str(dig(context, "user"))), ({}, home)))
    is_local = (
        name.startswith(_LOCAL_PREFIXES)
        or name in _LOCAL_NAMES
        or home.name.startswith("kind-config-")
        or home.is_relative_to(Path.home() / ".config" / "k3d")
        or Path(cluster.get("certificate-authority", "")).is_relative_to(Path.home() / ".minikube")
    )
    namespace = namespace or str(context.get("namespace") or default)
    entries = {"cluster": cluster, "user": user, "user name": context.get("user") or "none"}
    return KubeContext(str(wanted), namespace, name, is_local, "", files, entries)


def _with_absolute_paths(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    entry = entry | {key: str(file.parent / entry[key]) for key in _PATH_FIELDS if entry.get(key)}
    if "/" in (command := str(dig(entry, "exec", "command") or "")):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry


def pinned(context: KubeContext, allowed: bool) -> str:
    """A value for KUBECONFIG that stays on this context; or, if it is refused, that leads nowhere."""
    reachable = context.refusal(allowed) is None
    name, cluster = context.name or "none", context.cluster or "none"
    user = context.entries.get("user name", "none")
    link = {"cluster": cluster, "user": user, "namespace": context.namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": link}],
        "clusters": [
            {"name": cluster, "cluster": context.entries["cluster"] if reachable else _NOWHERE}
        ],
        "users": [{"name": user, "user": context.entries["user"] if reachable else {}}],
    }
    path = private_folder() / ("kubeconfig" if reachable else "kubeconfig-refused")
    replace_file(path, json.dumps(config).encode())
    return os.pathsep.join(map(str, [path, *(context.files if reachable else ())]))


def pin(context: KubeContext, allowed: bool) -> None:
    """For every child from now on, unless the Devfile has set KUBECONFIG itself."""
    value = pinned(context, allowed)
    if not _was_pinned or os.environ.get("KUBECONFIG") in _was_pinned:
        os.environ["KUBECONFIG"] = value
    _was_pinned.add(value)


_was_pinned: set[str] = set()
