"""Third-party trees, which are not part of this repository."""

import os
from pathlib import Path

from tests.support.binaries import unavailable

FOLDER = Path(os.environ.get("DEVLOOP_CORPUS") or Path(__file__).parents[3] / "shared" / "corpus")
BUILDS = [
    "kubeflow-1.9.1/example",
    "cluster-api-1.9.0/config/default",
    "cluster-api-2020-01/config/default",
    "tekton-0.21.0",
    "kubebuilder-project-v4/config/default",
    "argo-cd/manifests/cluster-install",
    "argo-cd/manifests/ha/cluster-install",
]


def corpus(name):
    if not (FOLDER / name).exists():
        unavailable(f"set DEVLOOP_CORPUS to a folder that holds {name}")
    return (FOLDER / name).resolve()
