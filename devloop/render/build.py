"""Running the chosen kustomize on a scanned tree, unless its output is already known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.yaml_file import YamlFile
from devloop.process import Finished, Scope
from devloop.render.cache import Built, Cache, key_of
from devloop.render.recipe import Recipe, Reuse
from devloop.render.runner import Runner
from devloop.render.scan.tree import Tree
from devloop.render.source import Call
from devloop.render.staging import Dropped, needs_stage, staged
from devloop.watch.state import State


@dataclass(frozen=True)
class Render:
    """The output of a tree. A spliced one was put together from a slice and an earlier output."""

    file: YamlFile
    warnings: str
    spliced: bool = False


class BuildFailed(Exception):
    """Kustomize ran, and did not succeed."""

    def __init__(self, finished: Finished) -> None:
        super().__init__(f"kustomize {finished.ending}")
        self.finished = finished

    @property
    def was_killed(self) -> bool:
        """Then the failure says nothing about the files."""
        return self.finished.code < 0


@dataclass(frozen=True)
class Build:
    """One run of kustomize, on a tree or on a slice of it. Owns the key of its output."""

    tree: Tree
    states: Mapping[Path, State]
    edits: Mapping[Path, bytes]
    recipe: Recipe
    call: Call
    cache: Cache
    runner: Runner
    dropped: Dropped = field(default_factory=dict)

    @cached_property
    def digests(self) -> dict[str, str]:
        found = {str(path): state.digest for path, state in self.states.items()}
        return found | {str(path): sha256(data).hexdigest() for path, data in self.edits.items()}

    @cached_property
    def key(self) -> str:
        return key_of([self.recipe.key, self.dropped, *self.digests, *self.digests.values()])

    def known(self) -> Built | None:
        return self.cache.output(self.key, from_disk=self.recipe.reuse is Reuse.ACROSS_RUNS)

    def keep(self, built: Built) -> None:
        if self.recipe.reuse is Reuse.NEVER:
            return
        self.cache.remember_output(self.key, built)
        if self.recipe.reuse is Reuse.ACROSS_RUNS and not self.cache.has_stored_output(self.key):
            purpose = ("output", self.recipe.key, *self.dropped.items())
            self.cache.store_later(purpose, partial(self.cache.store_output, self.key, built))

    def render_of(self, built: Built, *, spliced: bool = False) -> Render:
        file = YamlFile(self.tree.root / "(kustomize's output)", built.yaml)
        return Render(file, built.warnings, spliced)

    def run_kustomize(self, scope: Scope, *, idle: bool = False) -> Built:
        """Raises BuildFailed, or Problem if kustomize cannot be started."""
        try:
            finished = self._run(scope, idle)
        except OSError as error:
            fix = "check that the binary is whole and that the temporary folder has space"
            message = f"{self.recipe.binary.name} could not be run: {error}"
            raise Problem(Diagnostic("render-failed", message, help=fix)) from None
        if finished.code:
            raise BuildFailed(finished)
        return Built(finished.stdout, finished.stderr)

    def _run(self, scope: Scope, idle: bool) -> Finished:
        if not self.dropped and not needs_stage(self.tree, self.edits):
            return self._run_at(str(self.tree.root), scope, idle)
        with staged(self.tree, self.states, self.edits, self.dropped) as prefix:
            finished = self._run_at(prefix + str(self.tree.root), scope, idle)
        return replace(finished, stderr=finished.stderr.replace(prefix, ""))

    def _run_at(self, root: str, scope: Scope, idle: bool) -> Finished:
        binary = self.recipe.binary
        verb = "kustomize" if binary.tool == "kubectl" else "build"
        argv = [str(binary.path), verb, *self.recipe.flags, root]
        return self.runner.run(argv, scope, self.call.folder, self.call.env, idle=idle)
