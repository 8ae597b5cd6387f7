"""The cluster that may be written to, and the settings of a deployment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.diagnostics import Diagnostic
from devloop.manifests.masking import secrets
from devloop.model.resources import Limits

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")


@dataclass
class Deployment:
    limits: Limits = field(default_factory=Limits)
    scrub_logs: bool = True
    unused_images: list[str] = field(default_factory=list)


@builtin
def allow_k8s_contexts(contexts: str | Sequence[str]) -> None:
    """Let devloop, and the commands after this call, write to these contexts."""
    current = context()
    current.allowed_contexts.update(as_list(contexts))
    current.pin()


@builtin
def k8s_context() -> str:
    """The context's name, fixed at start; empty if there is none."""
    return context().session.kube.name


@builtin
def k8s_namespace() -> str:
    """The namespace for objects that name none."""
    return context().session.kube.namespace


@builtin
def ci_settings(k8s_grace_period: str = "", timeout: str = "", readiness_timeout: str = "") -> None:
    """How long `devloop ci` waits: for a failing pod, in all, and for a resource to be ready."""
    given = {
        "grace_period": k8s_grace_period,
        "timeout": timeout,
        "readiness_timeout": readiness_timeout,
    }
    deployment = context().state(Deployment)
    seconds = {name: _seconds(name, text) for name, text in given.items() if text}
    deployment.limits = replace(deployment.limits, **seconds)
    context().session.on_limits()


@builtin
def secret_settings(disable_scrub: bool = False) -> None:
    """Show Secret values in the output of commands and containers. Diffs always hide them."""
    context().state(Deployment).scrub_logs = secrets.in_logs = not disable_scrub


@builtin
def update_settings(
    max_parallel_updates: int | None = None,
    k8s_upsert_timeout_secs: int | None = None,
    suppress_unused_image_warnings: str | Sequence[str] | None = None,
    k8s_server_side_apply: Any = None,
) -> None:
    """Only `suppress_unused_image_warnings` has an effect."""
    current = context()
    current.state(Deployment).unused_images += as_list(suppress_unused_image_warnings)
    ignored = {
        "max_parallel_updates": (max_parallel_updates, "updates run side by side without a limit"),
        "k8s_upsert_timeout_secs": (
            k8s_upsert_timeout_secs,
            "an apply is retried until it succeeds",
        ),
        "k8s_server_side_apply": (k8s_server_side_apply, "applies are always server-side"),
    }
    for name, (value, instead) in ignored.items():
        if value is not None:
            span, fix = (
                current.site().argument(name),
                "order resources with resource_deps if needed",
            )
            message = f"{name} has no effect: {instead}"
            current.notes.append(Diagnostic("resource-warning", message, span, help=fix))


def _seconds(argument: str, text: str) -> float:
    if text != "0" and _DURATION.sub("", text):
        refuse(argument, f"`{text}` is not a duration", 'write it like "90s" or "1h30m"')
    return sum(float(number) * _UNITS[unit] for number, unit in _DURATION.findall(text))
