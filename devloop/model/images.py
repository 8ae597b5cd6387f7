"""The images that a Devfile builds. A value is equal across reloads unless its meaning changed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from devloop.diagnostics import Span
from devloop.manifests.objects import Manifest
from devloop.model.command import Command
from devloop.model.ignore_rules import Rules
from devloop.model.image_places import ImageField, Locator, Selector, places_in
from devloop.model.image_refs import Reference, parse_reference


@dataclass(frozen=True, kw_only=True)
class Located:
    span: Span | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class InitialSync(Located):
    _starlark_type: ClassVar[str] = "live_update_initial_sync_step"


@dataclass(frozen=True)
class FallBackOn(Located):
    _starlark_type: ClassVar[str] = "live_update_fall_back_on_step"
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class Sync(Located):
    _starlark_type: ClassVar[str] = "live_update_sync_step"
    local: Path
    remote: str


@dataclass(frozen=True)
class Run(Located):
    _starlark_type: ClassVar[str] = "live_update_run_step"
    command: Command
    triggers: tuple[Path, ...] = ()
    echo_off: bool = False


@dataclass(frozen=True)
class RestartContainer(Located):
    _starlark_type: ClassVar[str] = "live_update_restart_container_step"


Step = InitialSync | FallBackOn | Sync | Run | RestartContainer


@dataclass(frozen=True)
class SourceTree:
    """A file or folder that a build reads, less what any of the rules leave out."""

    root: Path
    ignores: tuple[Rules, ...] = ()
    # Where Docker looks for rules. The first of these that exists is among `ignores`.
    ignore_files: tuple[Path, ...] = ()

    def leaves_out(self, path: Path, is_folder: bool) -> bool:
        return any(rules(path, is_folder) for rules in self.ignores)


@dataclass(frozen=True)
class LiveUpdate:
    syncs: tuple[Sync, ...] = ()
    runs: tuple[Run, ...] = ()
    fall_back_on: tuple[Path, ...] = ()
    initial_sync: bool = False
    # The image's own trees. What one of them leaves out may still be watched for another.
    trees: tuple[SourceTree, ...] = ()


@dataclass(frozen=True)
class DockerBuild:
    context: SourceTree
    dockerfile: str
    # None for `dockerfile_contents`.
    dockerfile_path: Path | None = None
    build_args: tuple[tuple[str, str], ...] = ()
    options: tuple[str, ...] = ()
    extra_tags: tuple[str, ...] = ()
    # Whether docker, given the folder, would see more than `context` allows.
    is_filtered: bool = False
    # Where the relative paths in `options` start.
    folder: Path | None = None

    @property
    def trees(self) -> tuple[SourceTree, ...]:
        return (self.context,)


@dataclass(frozen=True)
class CustomBuild:
    command: Command
    deps: tuple[SourceTree, ...] = ()
    tag: str = ""
    disable_push: bool = False
    skips_local_docker: bool = False
    outputs_image_ref_to: Path | None = None

    @property
    def trees(self) -> tuple[SourceTree, ...]:
        return self.deps


@dataclass(frozen=True)
class Image(Located):
    name: str
    build: DockerBuild | CustomBuild
    live_update: LiveUpdate = LiveUpdate()
    match_in_env_vars: bool = False
    entrypoint: tuple[str, ...] = ()
    container_args: tuple[str, ...] | None = None
    # The names of the built images that this one builds on.
    bases: tuple[str, ...] = ()

    @cached_property
    def reference(self) -> Reference:
        return parse_reference(self.name) or Reference(self.name, "")

    @property
    def trees(self) -> tuple[SourceTree, ...]:
        return self.build.trees


@dataclass(frozen=True)
class Registry:
    host: str
    host_from_cluster: str = ""
    single_name: str = ""


@dataclass(frozen=True)
class WorkloadKind:
    selector: Selector
    pod_readiness: str = ""


@dataclass(frozen=True)
class Images:
    all: tuple[Image, ...] = ()
    registry: Registry | None = None
    locators: tuple[Locator, ...] = ()
    kinds: tuple[WorkloadKind, ...] = ()
    # The global ignore rule: these paths trigger nothing, but builds still read them.
    unwatched: Callable[[Path, bool], bool] | None = field(default=None, compare=False, repr=False)

    def matching(self, written: str) -> Image | None:
        """The image that a reference stands for. One declared with that very tag comes first."""
        reference = parse_reference(written)
        found = (image for image in self.all if reference and image.reference.selects(reference))
        return max(found, key=lambda image: image.reference.tag, default=None)

    def chain(self, name: str) -> tuple[Image, ...]:
        """An image, after everything that it builds on."""
        image = next(image for image in self.all if image.name == name)
        earlier = {each.name: each for base in image.bases for each in self.chain(base)}
        return (*earlier.values(), image)

    def uses(self, manifest: Manifest) -> Iterator[tuple[ImageField, Image]]:
        for place in places_in(manifest, self.locators) if self.all else ():
            image = self.matching(place.written)
            if image and (place.kind != "env" or image.match_in_env_vars):
                yield place, image

    def used_by(self, manifest: Manifest) -> tuple[str, ...]:
        return tuple(dict.fromkeys(image.name for _, image in self.uses(manifest)))

    def is_workload_kind(self, manifest: Manifest) -> bool:
        return any(kind.selector.matches(manifest) for kind in self.kinds)

    def pod_readiness(self, manifest: Manifest) -> str:
        """`wait`, `ignore`, or empty where k8s_kind() does not say."""
        said = (k.pod_readiness for k in reversed(self.kinds) if k.selector.matches(manifest))
        return next(filter(None, said), "")


@dataclass(frozen=True)
class ImageState:
    phase: Literal["building", "ready", "failed"] = "building"
    pending: bool = False
    detail: str = ""
    # Of the last good build, as the cluster names it.
    reference: str = ""
