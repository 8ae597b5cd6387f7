"""Resources: the named units that are deployed, shown and triggered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from devloop.diagnostics import Span
from devloop.diagnostics.call_site import CallSite
from devloop.manifests.objects import ObjectId
from devloop.model.command import Command

UNCATEGORIZED = "uncategorized"


@dataclass(frozen=True)
class PortForward:
    _starlark_type = "port_forward"

    local_port: int
    container_port: int = 0
    name: str = ""
    link_path: str = ""
    host: str = ""

    @property
    def url(self) -> str:
        return f"http://{self.host or 'localhost'}:{self.local_port}/{self.link_path.lstrip('/')}"


@dataclass(frozen=True)
class Link:
    _starlark_type = "struct"

    url: str
    name: str = ""


@dataclass(frozen=True)
class ExecAction:
    command: Command


@dataclass(frozen=True)
class TCPSocketAction:
    port: int
    host: str


@dataclass(frozen=True)
class HTTPGetAction:
    url: str


@dataclass(frozen=True)
class Probe:
    action: ExecAction | HTTPGetAction | TCPSocketAction
    initial_delay: int
    timeout: int
    period: int
    success_threshold: int
    failure_threshold: int


@dataclass(frozen=True)
class Deps:
    """The files and folders whose changes run a command again."""

    paths: tuple[Path, ...]
    ignore: Callable[[Path, bool], bool] = field(compare=False)


@dataclass(frozen=True)
class PodOptions:
    """What k8s_resource() says about a resource's pods."""

    port_forwards: tuple[PortForward, ...] = ()
    selectors: tuple[Mapping[str, str], ...] = ()
    selectors_only: bool = False
    readiness: Literal["", "ignore", "wait"] = ""

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(Link(forward.url, forward.name) for forward in self.port_forwards)


@dataclass(frozen=True)
class KubernetesSpec:
    needs_cluster: ClassVar[bool] = True

    objects: tuple[ObjectId, ...] = ()
    pods: PodOptions = PodOptions()

    @property
    def links(self) -> tuple[Link, ...]:
        return self.pods.links


@dataclass(frozen=True)
class LocalSpec:
    needs_cluster: ClassVar[bool] = False
    objects: ClassVar[tuple[ObjectId, ...]] = ()
    links: ClassVar[tuple[Link, ...]] = ()

    cmd: Command
    deps: Deps
    serve_cmd: Command | None = None
    probe: Probe | None = None
    allow_parallel: bool = False


@dataclass(frozen=True)
class CustomDeploySpec:
    needs_cluster: ClassVar[bool] = True
    # None that devloop renders. The command prints those that it applied.
    objects: ClassVar[tuple[ObjectId, ...]] = ()

    apply_cmd: Command
    delete_cmd: Command
    deps: Deps
    pods: PodOptions = PodOptions()

    @property
    def links(self) -> tuple[Link, ...]:
        return self.pods.links


Spec = KubernetesSpec | LocalSpec | CustomDeploySpec


@dataclass(frozen=True)
class Resource:
    name: str
    spec: Spec = KubernetesSpec()
    site: CallSite | None = field(default=None, compare=False)
    images: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    manual: bool = False
    auto_init: bool = True
    labels: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()

    @property
    def objects(self) -> tuple[ObjectId, ...]:
        return self.spec.objects

    @property
    def needs_cluster(self) -> bool:
        return self.spec.needs_cluster

    def where(self, argument: str = "", position: int | None = None) -> Span | None:
        return self.site.argument(argument, position) if self.site else None


@dataclass(frozen=True)
class Limits:
    """ci_settings(), in seconds. 0 is no limit."""

    timeout: float = 30 * 60
    readiness_timeout: float = 5 * 60
    grace_period: float = 0
