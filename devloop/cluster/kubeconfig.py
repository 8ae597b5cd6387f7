"""The context that this run uses, whether it is for development, and pinning it for children."""

import json
import os
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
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
Named = dict[tuple[str, str], tuple[Any, Path]]
_NOWHERE = {"server": "http://127.0.0.1:1"}


@dataclass(frozen=True)
class KubeContext:
    """`name` is empty if there is none, and `absence` then says why."""

    name: str = ""
    namespace: str = "default"
    cluster: str = ""
    is_local: bool = False
    absence: str = ""
    # The kubeconfig's entries for this context, its cluster and its user.
    entries: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    files: tuple[Path, ...] = ()
    others: tuple["KubeContext", ...] = ()

    @property
    def server(self) -> str:
        return str(dig(self.entries, "clusters", "cluster", "server"))

    def refresh(self) -> bool:
        """Take up a new login, or a local cluster made anew, but never another server by this name."""
        fresh = _read(self.files, self.name, self.namespace)
        is_same = fresh.cluster == self.cluster and (fresh.is_local or fresh.server == self.server)
        if not is_same or fresh.entries == self.entries:
            return False
        self.entries.update(fresh.entries)
        return True

    def refusal(self, allowed: Collection[str]) -> Diagnostic | None:
        if not self.name:
            fix = "start a local cluster (kind, k3d, minikube), or name a context with --context"
            return Diagnostic("no-cluster", f"there is no cluster: {self.absence}", help=fix)
        if self.is_local or self.name in allowed:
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
    return _read(files, wanted, namespace)


def _read(files: tuple[Path, ...], wanted: str | None, namespace: str | None) -> KubeContext:
    named: Named = {}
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

    contexts = {name: _context(name, named) for kind, name in named if kind == "context"}
    others = tuple(context for name, context in contexts.items() if name != wanted and context.name)
    if not wanted:
        why = "the kubeconfig has no current context" if files else "no kubeconfig was found"
    else:
        similar = nearest(str(wanted), contexts) or listing(contexts, 5) or "none"
        why = f"no context is named {wanted} (try {similar})"
    chosen = contexts.get(str(wanted), KubeContext(absence=why))
    return replace(chosen, namespace=namespace or chosen.namespace, files=files, others=others)


def _context(name: str, named: Named) -> KubeContext:
    context, _ = named["context", name]
    cluster_name, user_name = (str(dig(context, key) or "none") for key in ("cluster", "user"))
    cluster, home = named.get(("cluster", cluster_name), ({}, Path()))
    if not dig(cluster, "server"):
        return KubeContext(absence=f"context {name} names no server")
    cluster = _with_absolute_paths(cluster, home)
    user = _with_absolute_paths(*named.get(("user", user_name), ({}, home)))
    is_local = (
        cluster_name.startswith(_LOCAL_PREFIXES)
        or cluster_name in _LOCAL_NAMES
        or home.name.startswith("kind-config-")
        or home.is_relative_to(Path.home() / ".config" / "k3d")
        or Path(cluster.get("certificate-authority", "")).is_relative_to(Path.home() / ".minikube")
    )
    entries = {
        "clusters": {"name": cluster_name, "cluster": cluster},
        "users": {"name": user_name, "user": user},
    }
    namespace = str(context.get("namespace") or "default")
    return KubeContext(name, namespace, cluster_name, is_local, entries=entries)


def _with_absolute_paths(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    entry = entry | {key: str(file.parent / entry[key]) for key in _PATH_FIELDS if entry.get(key)}
    if "/" in (command := str(dig(entry, "exec", "command") or "")):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry


def pinned(context: KubeContext, allowed: Collection[str]) -> Path:
    """A kubeconfig that stays on this context, and in which no refused context leads anywhere."""
    nowhere = {
        "clusters": {"name": "refused", "cluster": _NOWHERE},
        "users": {"name": "refused", "user": {}},
    }
    lists: dict[str, dict[str, Any]] = {"contexts": {}, "clusters": {}, "users": {}}
    for each in (*context.others, context):
        entries = nowhere if each.refusal(allowed) else each.entries
        link = {"cluster": entries["clusters"]["name"], "user": entries["users"]["name"]}
        itself = {"name": each.name or "none", "context": link | {"namespace": each.namespace}}
        for kind, entry in {"contexts": itself, **entries}.items():
            lists[kind][entry["name"]] = entry
    config = {"apiVersion": "v1", "kind": "Config", "current-context": context.name or "none"}
    data = json.dumps(config | {kind: list(found.values()) for kind, found in lists.items()})
    path = private_folder() / f"kubeconfig-{zlib.crc32(json.dumps(sorted(allowed)).encode()):08x}"
    replace_file(path, data.encode())
    return path
