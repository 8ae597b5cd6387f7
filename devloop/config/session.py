"""What lasts from one load to the next."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from devloop.cluster.kubeconfig import KubeContext, pinned, read_context
from devloop.model.events import Emit
from devloop.model.settings import Settings
from devloop.render.workshop import Workshop
from devloop.watch.writers import OwnWrites


@dataclass
class Session:
    settings: Settings
    emit: Emit
    own_writes: OwnWrites = field(default_factory=OwnWrites)
    # Python modules that the last load imported from the project, to be imported afresh.
    local_modules: set[str] = field(default_factory=set)
    extension_clones: dict[tuple[str, str], Path] = field(default_factory=dict)
    _allowed: frozenset[str] = frozenset()
    _pins: set[str] = field(default_factory=set)

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.settings, self.emit)

    @cached_property
    def kube(self) -> KubeContext:
        return read_context(self.settings.context, self.settings.namespace)

    def kubeconfig(self, allowed: Collection[str]) -> dict[str, str]:
        """The variable that keeps a child on this run's context, or off it.

        Empty in ordinary Python, and once the Devfile has set KUBECONFIG itself.
        """
        if not self.settings.command or (
            self._pins and os.environ.get("KUBECONFIG") not in self._pins
        ):
            return {}
        try:
            path = str(pinned(self.kube, allowed))
        except OSError:  # no room for it: then no child gets any cluster
            path = os.devnull
        self._pins.add(path)
        return {"KUBECONFIG": path}

    def pin(self, allowed: Collection[str] | None = None) -> None:
        """For every child from now on. Without `allowed`, as the last load left it."""
        self._allowed = self._allowed if allowed is None else frozenset(allowed)
        os.environ.update(self.kubeconfig(self._allowed))
