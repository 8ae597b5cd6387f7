"""What lasts from one load to the next."""

import os
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from devloop.cluster.contexts.guard import Guard
from devloop.cluster.contexts.kubeconfig import KubeContext
from devloop.diagnostics import Report
from devloop.model.events import Emit, Log
from devloop.model.settings import Settings
from devloop.process import environment, slow
from devloop.render.renderer import Renderer
from devloop.watch.own_writes import OwnWrites


@dataclass
class Session:
    """Owns what the loads of one command share: the guard, the renderer and what they learnt."""

    settings: Settings
    emit: Emit
    report: Report = lambda owner, diagnostics: None
    own_writes: OwnWrites = field(default_factory=OwnWrites)
    # Called on the load's thread when ci_settings() has changed `Load.limits`.
    on_limits: Callable[[], None] = lambda: None
    # The code that `own_writes` was learnt from, by file name.
    code: dict[str, str] = field(default_factory=dict)
    # For each variable that the last good load set for itself alone, what it was before.
    shadowed: dict[str, str | None] = field(default_factory=dict)
    # Python modules that the last load imported from the project, to be imported afresh.
    local_modules: set[str] = field(default_factory=set)
    extension_clones: dict[tuple[str, str], Path] = field(default_factory=dict)
    # The contexts that the last Devfile to run to its end allowed.
    _allowed: frozenset[str] = frozenset()
    # For each copy that took the place of a KUBECONFIG of the Devfile's, that value. Empty if unset.
    _given: dict[str, str] = field(default_factory=dict)
    _is_pinned: bool = False
    _pinning: "threading.RLock" = field(default_factory=threading.RLock)

    def __post_init__(self) -> None:
        # Now, before a Devfile can change the environment.
        self._variables_at_start = dict(os.environ)
        self.guard = Guard(self.settings.context, self.settings.namespace, self._say)
        slow.report_to(lambda text: self.emit(Log(text, "devloop")))

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.settings, self.emit)

    @property
    def kube(self) -> KubeContext:
        return self.guard.context

    def guarded(
        self, env: Mapping[str, str], folder: Path, allowed: Collection[str] | None = None
    ) -> dict[str, str]:
        """A child's environment, in which no refused context can be reached.

        Without `allowed`, as the last load left it. Ordinary Python is not guarded.
        """
        if not self.settings.command:
            return dict(env)
        allowed = self._allowed if allowed is None else allowed
        return {**env, "KUBECONFIG": self.guard.kubeconfig(env, folder, allowed)}

    def pin(self, folder: Path, allowed: Collection[str] | None = None) -> None:
        """Guard this process's own environment, for the children that inherit it."""
        if not self.settings.command:
            return
        with self._pinning:
            old, given = os.environ.get("KUBECONFIG", ""), self.kubeconfig_given
            is_the_devfiles = self._is_pinned and not self.guard.is_copy(old)
            new = self.guarded(os.environ, folder, allowed)["KUBECONFIG"]
            if is_the_devfiles:
                self._given[new] = old
            elif given is not None:
                self._given[new] = given
            os.environ["KUBECONFIG"], self._is_pinned = new, True

    @property
    def kubeconfig_given(self) -> str | None:
        """What the Devfile gave as KUBECONFIG, once pinned. None if it has left that alone."""
        return self._given.get(os.environ.get("KUBECONFIG", ""))

    def variables_set(self) -> dict[str, str]:
        """What good loads have changed in the environment, with KUBECONFIG as they gave it."""
        now = environment.current()
        changed = dict(now.items() - self._variables_at_start.items())
        given = self._given.get(changed.pop("KUBECONFIG", ""))
        return changed if given is None else changed | {"KUBECONFIG": given}

    def allow(self, contexts: Collection[str]) -> None:
        """For the commands that run between loads."""
        self._allowed = frozenset(contexts)
        self.guard.narrow(self._allowed)

    def _say(self, text: str) -> None:
        self.emit(Log(text, "kubeconfig"))
