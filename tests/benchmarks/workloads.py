"""The trees, the edit made in each, and the goals as Tilt's time over ours."""

import os
import secrets
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property

from tests.benchmarks.cluster import COLLECTIONS, key_of
from tests.benchmarks.generated import write_kustomization
from tests.benchmarks.tools import timed
from tests.support.project import objects_of

TILTFILE = """\
rendered = [kustomize(folder) for folder in {folders}]
wanted, rest = filter_yaml(rendered, kind="^({kinds})$")
k8s_yaml(wanted)
"""


class Edit:
    """Each save puts a new mark after `anchor`, so that no cache has seen the content."""

    def __init__(self, path, anchor):
        self._path, self._anchor, self._text = path, anchor, path.read_text()
        assert anchor in self._text, f"{path} has no `{anchor}`"

    def save(self):
        """The mark, and the time just before the write."""
        mark = f"mark{secrets.token_hex(6)}"
        text = self._text.replace(self._anchor, f"{self._anchor}-{mark}", 1)
        started = time.perf_counter()
        self._path.write_text(text)
        return mark, started


@dataclass(frozen=True)
class Workload:
    title: str
    # Its folder in the corpus. None is generated.
    tree: str | None
    root: str
    edited: str
    anchor: str
    # For a save, a first start and a restart.
    goals: tuple[float, float, float]
    saves: int
    starts: int
    call_per_component: bool = False

    def prepare(self, bench, corpus=None):
        folder = bench.new_folder("project")
        if self.tree:
            copy_tree(corpus / self.tree, folder)
        else:
            write_kustomization(folder / self.root, "shop", services=9)
        folders = [self.root]
        if self.call_per_component:
            (root,) = objects_of((folder / self.root / "kustomization.yaml").read_text())
            folders = [os.path.normpath(f"{self.root}/{entry}") for entry in root["resources"]]
        write_tiltfile(folder, folders)
        return Prepared(self, bench, folder)


class Prepared:
    def __init__(self, workload, bench, folder):
        self.workload, self._bench, self.folder = workload, bench, folder
        self.edit = Edit(folder / workload.edited, workload.anchor)

    def build(self):
        argv = [self._bench.kustomize, "build", self.workload.root]
        return timed(argv, self.folder, self._bench.new_user())

    @cached_property
    def deployed(self):
        return {key_of(body) for body in objects_of(self.build()[1]) if body["kind"] in COLLECTIONS}


def write_tiltfile(folder, folders):
    (folder / "Tiltfile").write_text(TILTFILE.format(folders=folders, kinds="|".join(COLLECTIONS)))


def copy_tree(source, target):
    """Writable, whatever the source is."""
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o755)


SMALL = Workload(
    "small", None, "app", "app/service-4/deployment.yaml", "value: hello", (4, 1, 1), 11, 3
)
KUBEFLOW = Workload(
    "Kubeflow, one kustomization",
    "kubeflow-1.9.1",
    "example",
    "apps/centraldashboard/upstream/base/deployment.yaml",
    "value: profiles-kfam.kubeflow",
    (20, 1.5, 5),
    saves=3,
    starts=1,
)
WORKLOADS = {
    "small": SMALL,
    "cluster-api": Workload(
        "Cluster API",
        "cluster-api-1.9.0",
        "config/default",
        "config/manager/manager.yaml",
        "--leader-elect",
        (4, 1, 2),
        saves=7,
        starts=3,
    ),
    "kubeflow-calls": replace(
        KUBEFLOW, title="Kubeflow, a call per component", goals=(25, 2, 5), call_per_component=True
    ),
    "kubeflow": KUBEFLOW,
}
