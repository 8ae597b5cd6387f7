"""Declaring resources. They are put together when the load ends, so the order does not matter."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.devfile.builtins.commands import CommandLine, command_of
from devloop.devfile.builtins.values import TriggerMode, as_port_forward
from devloop.diagnostics import Diagnostic
from devloop.diagnostics.call_site import CallSite
from devloop.model.resources import (
    CustomDeploySpec,
    Deps,
    Link,
    LocalSpec,
    PortForward,
    Probe,
    Resource,
    Spec,
)
from devloop.watch.patterns import any_of, ignoring

Names = str | Sequence[str]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Links = str | Link | Sequence[str | Link]
Forward = int | str | PortForward


@dataclass(frozen=True)
class Adjustment:
    """One k8s_resource() call. It gave these fields of Resource and of PodOptions."""

    site: CallSite
    workload: str
    new_name: str
    objects: tuple[str, ...]
    fields: dict[str, Any]
    pod_options: dict[str, Any]


@dataclass
class DeclaredResources:
    adjustments: list[Adjustment] = field(default_factory=list)
    # Local resources and custom deploys.
    commands: list[Resource] = field(default_factory=list)
    # Those that gave their own trigger mode.
    own_mode: set[str] = field(default_factory=set)
    manual: bool = False
    namer: Callable[..., object] | None = None


@builtin
def k8s_resource(
    workload: str = "",
    new_name: str = "",
    port_forwards: Forward | Sequence[Forward] | None = (),
    extra_pod_selectors: Mapping[str, str] | Sequence[Mapping[str, str]] | None = (),
    trigger_mode: TriggerMode | None = None,
    resource_deps: Names | None = (),
    objects: Names | None = (),
    auto_init: bool | None = None,
    pod_readiness: Literal["", "ignore", "wait"] = "",
    links: Links | None = (),
    labels: Names | None = (),
    discovery_strategy: Literal["", "default", "selectors-only"] = "",
) -> None:
    """Configure the resource of a workload; or, with `new_name` and `objects` alone, make one."""
    if not workload and not (new_name and objects):
        refuse("", "k8s_resource() names no resource", "pass a workload, or new_name and objects")
    fields = _common(trigger_mode, resource_deps, links, labels) | {"auto_init": auto_init}
    pod_options = {
        "port_forwards": tuple(map(as_port_forward, as_list(port_forwards))),
        "selectors": tuple(as_list(extra_pod_selectors)),
        "readiness": pod_readiness,
        "selectors_only": discovery_strategy == "selectors-only",
    }
    adjustment = Adjustment(
        context().site(),
        workload,
        new_name,
        tuple(as_list(objects)),
        {name: value for name, value in fields.items() if value is not None},
        {name: value for name, value in pod_options.items() if value},
    )
    context().state(DeclaredResources).adjustments.append(adjustment)


@builtin
def local_resource(
    name: str,
    cmd: CommandLine | None = "",
    deps: Paths | None = (),
    trigger_mode: TriggerMode | None = None,
    resource_deps: Names | None = (),
    ignore: Names | None = (),
    auto_init: bool = True,
    serve_cmd: CommandLine | None = "",
    cmd_bat: CommandLine | None = "",
    serve_cmd_bat: CommandLine | None = "",
    allow_parallel: bool = False,
    links: Links | None = (),
    labels: Names | None = (),
    env: Mapping[str, str] | None = None,
    serve_env: Mapping[str, str] | None = None,
    readiness_probe: Probe | None = None,
    dir: str = "",
    serve_dir: str = "",
) -> None:
    """Run `cmd` whenever `deps` change, then start or restart `serve_cmd`."""
    current = context()
    if not cmd and not serve_cmd:
        refuse("cmd", f"local_resource {name} has nothing to run", "pass cmd or serve_cmd")
    if readiness_probe and not serve_cmd:
        span, fix = current.site().argument("readiness_probe"), "remove it, or add a serve_cmd"
        message = f"{name} has no serve_cmd, so its readiness_probe is not run"
        current.notes.append(Diagnostic("resource-warning", message, span, help=fix))
    ignored = any_of(current.unwatched, ignoring(current.folder, as_list(ignore)))
    spec = LocalSpec(
        command_of(cmd or "", dir, env),
        Deps(tuple(map(current.path, as_list(deps))), ignored),
        command_of(serve_cmd, serve_dir, serve_env) if serve_cmd else None,
        readiness_probe,
        allow_parallel,
    )
    _declare(name, spec, auto_init=auto_init, **_common(trigger_mode, resource_deps, links, labels))


@builtin
def test(*args: Any, **kwargs: Any) -> None:
    """Tilt's older name for a local_resource with allow_parallel=True."""
    local_resource(*args, **{"allow_parallel": True, **kwargs})


@builtin
def k8s_custom_deploy(
    name: str,
    apply_cmd: CommandLine,
    delete_cmd: CommandLine,
    deps: Paths | None,
    image_selector: str = "",
    live_update: Sequence[object] | None = (),
    apply_dir: str = "",
    apply_env: Mapping[str, str] | None = None,
    apply_cmd_bat: CommandLine | None = "",
    delete_dir: str = "",
    delete_env: Mapping[str, str] | None = None,
    delete_cmd_bat: CommandLine | None = "",
    container_selector: str = "",
    image_deps: Names | None = (),
) -> None:
    """Deploy with a command of your own, which prints the objects that it applied as YAML."""
    current = context()
    if live_update:
        message = f"{name} is deployed again on each change; its live_update is not carried out"
        fix = "put live_update on the image's docker_build(), and list the image in image_deps"
        current.notes.append(
            Diagnostic(
                "resource-warning", message, current.site().argument("live_update"), help=fix
            )
        )
    spec = CustomDeploySpec(
        command_of(apply_cmd, apply_dir, apply_env),
        command_of(delete_cmd, delete_dir, delete_env),
        Deps(tuple(map(current.path, as_list(deps))), current.unwatched),
    )
    _declare(name, spec, images=tuple(as_list(image_deps)))


@builtin
def trigger_mode(trigger_mode: TriggerMode) -> None:
    """The default for every resource that gives none of its own."""
    context().state(DeclaredResources).manual = trigger_mode is TriggerMode.TRIGGER_MODE_MANUAL


@builtin
def workload_to_resource_function(func: Callable[..., object]) -> None:
    """Name each workload's resource. `func` gets its `name`, `kind`, `namespace` and `group`."""
    context().state(DeclaredResources).namer = func


def _common(
    mode: TriggerMode | None, deps: Names | None, links: Links | None, labels: Names | None
) -> dict[str, Any]:
    return {
        **({} if mode is None else {"manual": mode is TriggerMode.TRIGGER_MODE_MANUAL}),
        "depends_on": tuple(as_list(deps)),
        "links": tuple(Link(item) if isinstance(item, str) else item for item in as_list(links)),
        "labels": tuple(as_list(labels)),
    }


def _declare(name: str, spec: Spec, **fields: Any) -> None:
    if not name or "/" in name:
        refuse("name", f"`{name}` is not a valid resource name", "give one without a slash", 0)
    declared = context().state(DeclaredResources)
    declared.commands.append(Resource(name, spec, context().site(), **fields))
    if "manual" in fields:
        declared.own_mode.add(name)
