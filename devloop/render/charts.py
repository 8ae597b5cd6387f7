"""What a local Helm chart is made from."""

import os
from pathlib import Path

from devloop.render.scan.tree import yaml_file
from devloop.watch.inputs import Inputs
from devloop.watch.state import look

_DEPENDENCY_LISTS = ("Chart.yaml", "requirements.yaml")
_LOCKS = ("Chart.lock", "requirements.lock")


def record_chart(chart: Path, inputs: Inputs) -> set[Path]:
    """Record the chart and its `file://` dependencies. Returns what `helm dependency` reads.

    Helm renders the archives in charts/, so a change of one of those files or folders shows only
    once they have been packed again.
    """
    unpacked: set[Path] = set()
    queue = [chart]
    for folder in queue:
        inputs.add_linked_tree(folder)
        if os.path.isdir(folder):  # else kustomize is about to pull it, with its archives
            unpacked.update(folder / name for name in (*_DEPENDENCY_LISTS, *_LOCKS))
        for path in (folder / name for name in _DEPENDENCY_LISTS):
            for top in yaml_file(path, look(path)).matching("file://"):
                for repository in top.select("dependencies.*.repository"):
                    if (url := str(repository.value)).startswith("file://"):
                        dependency = (folder / url.removeprefix("file://")).resolve()
                        queue += [] if dependency in queue else [dependency]
    return unpacked | set(queue[1:])
