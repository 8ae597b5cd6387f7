"""Running the chosen kustomize on a scanned tree, unless its output is already known."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.yaml_file import YamlFile
from devloop.process import Finished, Scope
from devloop.render.cache import key_of
from devloop.render.renderer import Renderer
from devloop.render.scan.tree import Tree
from devloop.render.source import Call
from devloop.render.staging import Dropped, needs_stage, staged
from devloop.render.versions.needs import detect
from devloop.toolchain.binary import Binary, identity_of
from devloop.toolchain.versions import Range
from devloop.watch.state import State

_IGNORES_ENVIRONMENT = Range(">=5.0.0")


@dataclass(frozen=True)
class Render:
    """The output of a tree. A spliced one was put together from a slice and an earlier output."""

    file: YamlFile
    stderr: str
    spliced: bool = False


@dataclass(frozen=True)
class Build:
    tree: Tree
    states: Mapping[Path, State]
    edits: Mapping[Path, bytes]
    binary: Binary
    flags: tuple[str, ...]
    call: Call
    renderer: Renderer
    dropped: Dropped = field(default_factory=dict)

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
        return key_of([self.recipe, self.dropped, *self.digests, *self.digests.values()])

    def known(self) -> Finished | None:
        return self.renderer.cache.get(self.key, disk=self.is_pure)

    def run(self, scope: Scope) -> Finished:
        return self.known() or self.run_kustomize(scope)

    def render_of(self, finished: Finished, *, spliced: bool = False) -> Render:
        file = YamlFile(self.tree.root / "(kustomize's output)", finished.stdout)
        return Render(file, finished.stderr, spliced)

    def keep(self, finished: Finished) -> None:
        cache, key = self.renderer.cache, self.key
        cache.remember(key, finished)
        if self.is_pure and not cache.has_stored(key):
            purpose = ("store", self.recipe, *self.dropped.items())
            self.renderer.chores[purpose] = lambda _: cache.store(key, finished)

    def run_kustomize(self, scope: Scope, *, idle: bool = False) -> Finished:
        try:
            if not self.dropped and not needs_stage(self.tree, self.edits):
                return self._run_at(str(self.tree.root), scope, idle)
            with staged(self.tree, self.states, self.edits, self.dropped) as prefix:
                finished = self._run_at(prefix + str(self.tree.root), scope, idle)
        except OSError as error:
            fix = "check that the binary is whole and that the temporary folder has space"
            message = f"{self.binary.name} could not be run: {error}"
            raise Problem(Diagnostic("render-failed", message, help=fix)) from None
        return replace(finished, stderr=finished.stderr.replace(prefix, ""))

    def _run_at(self, root: str, scope: Scope, idle: bool) -> Finished:
        verb = "kustomize" if self.binary.tool == "kubectl" else "build"
        argv = [str(self.binary.path), verb, *self.flags, root]
        return self.renderer.run(argv, scope, self.call.folder, self.call.env, idle=idle)
