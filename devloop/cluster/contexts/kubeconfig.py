"""Reading a kubeconfig: its contexts, and whether devloop may write through one."""

import functools
import json
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from devloop.cluster.contexts.locality import Locality, locate
from devloop.diagnostics import Diagnostic, listing, nearest
from devloop.manifests.objects import dig
from devloop.manifests.reader import YamlError, decode, parse

KINDS = ("context", "cluster", "user")
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# By kind and name.
Entries = dict[tuple[str, str], dict[str, Any]]


class Unreadable(Exception):
    """The text names the file and says why."""


@dataclass
class Kubeconfig:
    """Files merged as kubectl merges them, with every path made absolute."""

    current: str = ""
    entries: Entries = field(default_factory=dict, repr=False)
    origins: dict[tuple[str, str], Path] = field(default_factory=dict)


@dataclass(frozen=True)
class KubeContext:
    """`name` is empty if there is none, and `absence` then says why."""

    name: str = ""
    namespace: str = "default"
    cluster: str = ""
    locality: Locality = field(default_factory=Locality)
    absence: str = ""
    # The kubeconfig's entries for this context's cluster and user.
    entries: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    files: tuple[Path, ...] = ()
    others: tuple["KubeContext", ...] = ()
    # Brings `files` up to date with what commands have written to their copies.
    sync_files: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)

    @property
    def is_local(self) -> bool:
        return self.locality.is_local

    @property
    def server(self) -> str:
        return str(dig(self.entries, "cluster", "cluster", "server"))

    def refresh(self) -> None:
        self.sync_files()
        self.take_up(read_context(self.files, self.name))

    def take_up(self, fresh: "KubeContext") -> None:
        """A new login, or a local cluster made anew, but never another server by this name."""
        is_same = fresh.locality == self.locality if self.is_local else fresh._route == self._route
        if is_same and (fresh.name, fresh.cluster) == (self.name, self.cluster):
            self.entries.update(fresh.entries)

    def refusal(self, allowed: Collection[str]) -> Diagnostic | None:
        if not self.name:
            fix = "start a local cluster (kind, k3d, minikube), or name a context with --context"
            return Diagnostic("no-cluster", f"there is no cluster: {self.absence}", help=fix)
        if self.is_local or self.name in allowed:
            return None
        why = f"its cluster is {self.cluster}"
        if product := self.locality.product:
            why = f"its cluster {self.cluster} looks like {product}, but {self.locality.doubt}"
        return Diagnostic(
            "context-refused",
            f"context {self.name} is not known to be a development cluster",
            notes=(why,),
            help=f"if it is one, add allow_k8s_contexts({json.dumps(self.name)}) to the Devfile; "
            "or choose another with --context",
        )

    @property
    def _route(self) -> tuple[str, Any]:
        return self.server, dig(self.entries, "cluster", "cluster", "proxy-url")


def listed_files(env: Mapping[str, str], folder: Path) -> tuple[Path, ...]:
    """The files that kubectl would look for, if run in this folder."""
    listed = [path for path in env.get("KUBECONFIG", "").split(os.pathsep) if path]
    default = Path(env.get("HOME") or Path.home(), ".kube", "config")
    return tuple(Path(os.path.abspath(folder / path)) for path in listed or [str(default)])


def read_document(path: Path) -> dict[str, Any]:
    """Shared with other callers, so never modify it. Raises Unreadable."""
    try:
        return _parsed(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}") from None
    except YamlError as error:
        raise Unreadable(f"{path} cannot be read: line {error.line} is invalid") from None


# The files are read before every command, and seldom change.
@functools.lru_cache(maxsize=16)
def _parsed(data: bytes) -> dict[str, Any]:
    document = dig(parse(decode(data)), 0) or {}
    if not isinstance(document, dict) or not all(
        isinstance(document.get(f"{kind}s") or [], list) for kind in KINDS
    ):
        raise YamlError("this is not a kubeconfig", 1, 1)
    return document


def read_kubeconfig(files: Collection[Path]) -> Kubeconfig:
    """Raises Unreadable."""
    config = Kubeconfig()
    for path in files:
        document = read_document(path)
        # As in kubectl, the first file to set something wins.
        config.current = config.current or str(document.get("current-context") or "")
        for kind in KINDS:
            for item in document.get(f"{kind}s") or []:
                key, entry = (kind, str(dig(item, "name"))), dig(item, kind)
                if key not in config.entries:
                    entry = entry if isinstance(entry, dict) else {}
                    config.entries[key] = _with_absolute_paths(entry, path)
                    config.origins[key] = path
    return config


def read_context(
    files: tuple[Path, ...], wanted: str | None = None, namespace: str | None = None
) -> KubeContext:
    try:
        config = read_kubeconfig(files)
    except Unreadable as error:
        return KubeContext(absence=str(error), files=files)
    wanted = wanted or config.current
    contexts = {name: _context(name, config) for kind, name in config.entries if kind == "context"}
    others = tuple(context for name, context in contexts.items() if name != wanted and context.name)
    chosen = contexts.get(wanted) or KubeContext(absence=_absence(files, wanted, contexts))
    return replace(chosen, namespace=namespace or chosen.namespace, files=files, others=others)


def _absence(files: tuple[Path, ...], wanted: str, names: Collection[str]) -> str:
    if wanted:
        similar = nearest(wanted, names) or listing(names, 5) or "none"
        return f"no context is named {wanted} (try {similar})"
    if any(map(os.path.exists, files)):
        return "the kubeconfig has no current context"
    return "no kubeconfig was found"


def _context(name: str, config: Kubeconfig) -> KubeContext:
    context = config.entries["context", name]
    cluster_name, user_name = (str(context.get(key) or "none") for key in ("cluster", "user"))
    cluster = config.entries.get(("cluster", cluster_name), {})
    if not cluster.get("server"):
        return KubeContext(absence=f"context {name} names no server")
    locality = locate(name, cluster_name, cluster, config.origins["cluster", cluster_name])
    entries = {
        "cluster": {"name": cluster_name, "cluster": cluster},
        "user": {"name": user_name, "user": config.entries.get(("user", user_name), {})},
    }
    namespace = str(context.get("namespace") or "default")
    return KubeContext(name, namespace, cluster_name, locality, entries=entries)


def _with_absolute_paths(entry: dict[str, Any], file: Path) -> dict[str, Any]:
    paths = {key: str(file.parent / str(entry[key])) for key in _PATH_FIELDS if entry.get(key)}
    entry = entry | paths
    if "/" in (command := str(dig(entry, "exec", "command") or "")):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry
