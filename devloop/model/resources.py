"""Resources: the named units that are deployed, shown and triggered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
class Task:
    """What a local_resource or k8s_custom_deploy runs, and the files that make it run again."""

    update: Command
    deps: tuple[Path, ...]
    ignore: Callable[[Path, bool], bool] = field(compare=False)
    serve: Command | None = None
    probe: Probe | None = None
    exclusive: bool = False
    # Set for k8s_custom_deploy, whose `update` prints the objects that it applied.
    delete: Command | None = None


@dataclass(frozen=True)
class Resource:
    name: str
    site: CallSite | None = field(default=None, compare=False)
    objects: tuple[ObjectId, ...] = ()
    task: Task | None = None
    images: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    manual: bool = False
    auto_init: bool = True
    labels: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    port_forwards: tuple[PortForward, ...] = ()
    pod_selectors: tuple[Mapping[str, str], ...] = ()
    selectors_only: bool = False
    pod_readiness: Literal["", "ignore", "wait"] = ""

    @property
    def needs_cluster(self) -> bool:
        return self.task is None or self.task.delete is not None

    def where(self, argument: str = "", position: int | None = None) -> Span | None:
        return self.site.argument(argument, position) if self.site else None


@dataclass(frozen=True)
class Limits:
    """ci_settings(), in seconds. 0 is no limit."""

    timeout: float = 30 * 60
    readiness_timeout: float = 5 * 60
    grace_period: float = 0
