"""The annotation that says which paths of a container may differ from its image.

It is on the pod, so that any later run finds it, on any machine.
"""

import json

from devloop.images.containers import Cluster, Container

# All of a pod's annotations together may take 256 KiB.
_LONGEST_LIST = 32_000


def marked_paths(container: Container) -> set[str] | None:
    """None if any path may differ."""
    if not container.sync_mark:
        return set()
    try:
        mark = json.loads(container.sync_mark)
        if mark["container"] != container.id:
            return set()
        return None if mark["paths"] is None else {f"/{path.lstrip('/')}" for path in mark["paths"]}
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


class SyncMark:
    """Owns the mark of one container, which only grows."""

    def __init__(self, container: Container, cluster: Cluster) -> None:
        self._container, self._cluster = container, cluster
        self._paths = marked_paths(container)

    async def add(self, paths: set[str]) -> None:
        if self._paths is None or paths <= self._paths:
            return
        self._paths |= paths
        if sum(map(len, self._paths)) > _LONGEST_LIST:
            self._paths = None
        mark = {"container": self._container.id, "paths": self._paths and sorted(self._paths)}
        await self._cluster.set_sync_mark(self._container, json.dumps(mark))
