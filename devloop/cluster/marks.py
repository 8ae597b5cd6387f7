"""The labels and annotations that say whose an object is, and whether it may go."""

from devloop.manifests.objects import Object, dig

# Each project that renders an object has a label of its own on it, so the last one out deletes.
PROJECT_PREFIX = "devloop/project-"
DIGEST = "devloop/digest"
# On an object that was there before any project applied it. Such an object is never deleted.
PREEXISTING = "devloop/preexisting"

_KEEP_MARKS = {
    "tilt.dev/down-policy": {"keep"},
    "helm.sh/resource-policy": {"keep"},
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kustomize.toolkit.fluxcd.io/reconcile": {"disabled"},
    "argocd.argoproj.io/sync-options": {
        "prune=false",
        "prune=confirm",
        "delete=false",
        "delete=confirm",
    },
}


def projects_of(live: Object | None) -> set[str]:
    """The label of each project that renders it."""
    return {key for key in dig(live, "metadata", "labels") or {} if key.startswith(PROJECT_PREFIX)}


def annotation(body: Object | None, name: str) -> str:
    return str(dig(body, "metadata", "annotations", name) or "")


def keep_mark(body: Object | None) -> str:
    """The mark by which Tilt, Helm, Flux or Argo CD would leave it alone, as it is written."""
    for field in ("annotations", "labels"):
        for name, keeping in _KEEP_MARKS.items():
            for option in str(dig(body, "metadata", field, name) or "").split(","):
                if option.strip().lower() in keeping:
                    return f"{name}: {option.strip()}"
    return ""


def is_tilts(live: Object) -> bool:
    return bool(dig(live, "metadata", "labels", "app.kubernetes.io/managed-by") == "tilt")


def uid(live: Object) -> str:
    return str(live["metadata"]["uid"])


def is_terminating(live: Object) -> bool:
    return "deletionTimestamp" in live["metadata"]
