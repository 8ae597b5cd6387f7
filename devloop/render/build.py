"""Running the chosen kustomize on a scanned tree, unless its output is already known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem
from devloop.process import Finished, Scope
from devloop.render.cache import key_of
from devloop.render.scan.tree import Tree
from devloop.render.source import Call
from devloop.render.staging import needs_stage, staged
from devloop.render.versions.needs import detect
from devloop.render.workshop import Workshop
from devloop.toolchain.binary import Binary, identity_of
from devloop.toolchain.versions import Range
from devloop.watch.state import State

_IGNORES_ENVIRONMENT = Range(">=5.0.0")


@dataclass(frozen=True)
class Build:
    tree: Tree
    states: Mapping[Path, State]
    edits: Mapping[Path, bytes]
    binary: Binary
    flags: tuple[str, ...]
    call: Call
    workshop: Workshop

    @cached_property
    def is_pure(self) -> bool:
        """Whether the files, the binary and the flags alone decide the output."""
        reads_env = not self.binary.surely_is(_IGNORES_ENVIRONMENT) and any(
            detect("bare_env_key", self.tree)
        )
        return not (self.tree.unkeyed or reads_env)

    @cached_property
    def recipe(self) -> str:
        """Everything that decides the output, apart from the files' content."""
        programs = [self.binary.path, *self.tree.programs]
        outside = [] if self.is_pure else [self.call.folder, sorted(self.call.env.items())]
        identities = [identity_of(path) for path in programs if path.exists()]
        return key_of([self.tree.root, self.binary, *identities, self.flags, *outside])

    @cached_property
    def digests(self) -> dict[str, str]:
        found = {str(path): state.digest for path, state in self.states.items()}
        return found | {str(path): sha256(data).hexdigest() for path, data in self.edits.items()}

    @cached_property
    def key(self) -> str:
        return key_of([self.recipe, *self.digests, *self.digests.values()])

    def run(self, scope: Scope) -> Finished:
        return self.workshop.cache.get(self.key, disk=self.is_pure) or self.run_kustomize(scope)

    def keep(self, finished: Finished) -> None:
        cache = self.workshop.cache
        cache.remember(self.key, finished)
        if self.is_pure:
            self.workshop.chores["store", self.recipe] = lambda _: cache.store(self.key, finished)

    def run_kustomize(self, scope: Scope) -> Finished:
        try:
            if not needs_stage(self.tree, self.edits):
                return self._run_at(str(self.tree.root), scope)
            with staged(self.tree, self.states, self.edits) as prefix:
                finished = self._run_at(prefix + str(self.tree.root), scope)
        except OSError as error:
            fix = "check that the binary is whole and that the temporary folder has space"
            message = f"{self.binary.name} could not be run: {error}"
            raise Problem(Diagnostic("render-failed", message, help=fix)) from None
        return replace(finished, stderr=finished.stderr.replace(prefix, ""))

    def _run_at(self, root: str, scope: Scope) -> Finished:
        verb = "kustomize" if self.binary.tool == "kubectl" else "build"
        argv = [str(self.binary.path), verb, *self.flags, root]
        return self.workshop.run(argv, scope, self.call.folder, self.call.env)
