"""A kubeconfig that stays on one context, and in which no refused context leads anywhere."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from devloop.cluster.contexts.kubeconfig import KINDS, KubeContext
from devloop.process.files import private_folder, replace_file

NOWHERE = "127.0.0.1:1"
# The name of the cluster and the user of every refused context.
REFUSED = "devloop-refused"
_DEAD_END = {
    "cluster": {"name": REFUSED, "cluster": {"server": f"http://{NOWHERE}"}},
    "user": {"name": REFUSED, "user": {}},
}


def pinned(context: KubeContext, allowed: Collection[str]) -> bytes:
    lists: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
    for each in (*context.others, context):
        entries = _DEAD_END if each.refusal(allowed) else each.entries
        link = {"cluster": entries["cluster"]["name"], "user": entries["user"]["name"]}
        itself = {"name": each.name or "none", "context": link | {"namespace": each.namespace}}
        for kind, entry in {"context": itself, **entries}.items():
            lists[kind][entry["name"]] = entry
    head = {"apiVersion": "v1", "kind": "Config", "current-context": context.name or "none"}
    body = {f"{kind}s": list(found.values()) for kind, found in lists.items()}
    return json.dumps(head | body).encode()


def own_kubeconfig(context: KubeContext) -> Path:
    """For devloop's own kubectl. No command is given it, so none can redirect the run."""
    path, data = (
        private_folder() / "kubeconfig",
        pinned(replace(context, others=()), [context.name]),
    )
    if not path.exists() or path.read_bytes() != data:
        replace_file(path, data)
    return path
