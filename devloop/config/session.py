"""What lasts from one load to the next."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from devloop.cluster.kubeconfig import KubeContext, pin, read_context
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

    @cached_property
    def workshop(self) -> Workshop:
        return Workshop(self.settings, self.emit)

    @cached_property
    def kube(self) -> KubeContext:
        return read_context(self.settings.context, self.settings.namespace)

    def pin(self, allowed: bool) -> None:
        """Keep children on this run's context, or off it. Ordinary Python's own are left alone."""
        if self.settings.command:
            pin(self.kube, allowed)
