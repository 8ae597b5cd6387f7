"""Small values that the resource builtins take."""

import enum
from collections.abc import Sequence

from devloop.devfile.builtin import builtin, refuse
from devloop.devfile.builtins.commands import command_of
from devloop.model.resources import (
    ExecAction,
    HTTPGetAction,
    Link,
    PortForward,
    Probe,
    TCPSocketAction,
)


class TriggerMode(enum.Enum):
    TRIGGER_MODE_AUTO = 0
    TRIGGER_MODE_MANUAL = 1

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


TRIGGER_MODE_AUTO = TriggerMode.TRIGGER_MODE_AUTO
TRIGGER_MODE_MANUAL = TriggerMode.TRIGGER_MODE_MANUAL


@builtin
def port_forward(
    local_port: int, container_port: int = 0, name: str = "", link_path: str = "", host: str = ""
) -> PortForward:
    """A port-forward for k8s_resource(). Without `host` it binds to loopback."""
    if not (0 < local_port < 2**16 and 0 <= container_port < 2**16):
        refuse("local_port", "a port must be between 1 and 65535", "choose another port")
    return PortForward(local_port, container_port, name, link_path, host)


def as_port_forward(value: int | str | PortForward) -> PortForward:
    if isinstance(value, PortForward):
        return value
    parts = str(value).rsplit(":", 2)
    host = parts.pop(0) if len(parts) == 3 else ""
    if not all(part.isascii() and part.isdigit() for part in parts):
        fix = 'write 8080, "8080:80" or "host:8080:80"'
        refuse("port_forwards", f"`{value}` is not a port-forward", fix)
    return port_forward(int(parts[0]), int(parts[-1]) if len(parts) > 1 else 0, host=host)


@builtin
def link(url: str, name: str = "") -> Link:
    """A link to show beside a resource."""
    return Link(url, name)


@builtin
def probe(
    initial_delay_secs: int = 0,
    timeout_secs: int = 1,
    period_secs: int = 10,
    success_threshold: int = 1,
    failure_threshold: int = 3,
    exec: ExecAction | None = None,
    http_get: HTTPGetAction | None = None,
    tcp_socket: TCPSocketAction | None = None,
) -> Probe:
    """When a local_resource's server counts as ready."""
    actions = [action for action in (exec, http_get, tcp_socket) if action]
    if len(actions) != 1:
        refuse("", "a probe needs exactly one action", "pass exec, http_get or tcp_socket")
    limits = (timeout_secs, period_secs, success_threshold, failure_threshold)
    return Probe(actions[0], initial_delay_secs, *(max(limit, 1) for limit in limits))


@builtin
def exec_action(command: Sequence[str]) -> ExecAction:
    """A probe that passes when the command exits with 0."""
    return ExecAction(command_of(command))


@builtin
def http_get_action(
    port: int, host: str = "localhost", scheme: str = "http", path: str = ""
) -> HTTPGetAction:
    """A probe that passes on a status below 400."""
    return HTTPGetAction(
        f"{scheme.lower() or 'http'}://{host or 'localhost'}:{port}/{path.lstrip('/')}"
    )


@builtin
def tcp_socket_action(port: int, host: str = "localhost") -> TCPSocketAction:
    """A probe that passes when the port accepts a connection."""
    return TCPSocketAction(port, host or "localhost")
