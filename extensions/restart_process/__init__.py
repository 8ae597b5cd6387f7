"""Restart a container's process after each live update. Its files stay, unlike in a new container."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import devloop

__all__ = ["RESTART_FILE", "custom_build_with_restart", "docker_build_with_restart"]

RESTART_FILE = "/tmp/.restart-proc"

_SIGNAL = '{ read -r pid <"$0"; } 2>/dev/null; kill -USR1 "${pid:-1}"'

_Strings = str | Sequence[str]


def docker_build_with_restart(
    ref: str,
    context: str,
    entrypoint: _Strings,
    live_update: Sequence[Any],
    base_suffix: str | None = None,
    restart_file: str = RESTART_FILE,
    trigger: _Strings | None = None,
    exit_policy: str = "restart",
    **kwargs: Any,
) -> None:
    """docker_build(), with `entrypoint` run again as the last step of each live update."""
    extra = _restarting(entrypoint, live_update, base_suffix, restart_file, trigger, exit_policy)
    devloop.docker_build(ref, context, **extra, **kwargs)


def custom_build_with_restart(
    ref: str,
    command: _Strings,
    deps: Sequence[str],
    entrypoint: _Strings,
    live_update: Sequence[Any],
    base_suffix: str | None = None,
    restart_file: str = RESTART_FILE,
    trigger: _Strings | None = None,
    exit_policy: str = "restart",
    **kwargs: Any,
) -> None:
    """custom_build(), with `entrypoint` run again as the last step of each live update."""
    extra = _restarting(entrypoint, live_update, base_suffix, restart_file, trigger, exit_policy)
    devloop.custom_build(ref, command, deps, **extra, **kwargs)


def _restarting(
    entrypoint: _Strings,
    live_update: Sequence[Any],
    base_suffix: str | None,
    restart_file: str,
    trigger: _Strings | None,
    exit_policy: str,
) -> dict[str, Any]:
    if not live_update:
        devloop.fail("a build with restart needs at least one live_update step")
    if not entrypoint or not isinstance(entrypoint, str | list | tuple):
        devloop.fail("`entrypoint` must be a command: a string or a list of strings")
    if exit_policy not in ("restart", "continue"):
        devloop.fail(f"`exit_policy` must be 'restart' or 'continue', not {exit_policy!r}")
    if base_suffix is not None:
        devloop.warn("`base_suffix` has no effect, since restart_process builds no second image")
    command = ["sh", "-c", entrypoint] if isinstance(entrypoint, str) else entrypoint
    # Kubernetes reads `$$` in a container's command as `$`.
    script = Path(__file__).with_name("supervise.sh").read_text().replace("$", "$$")
    signal = devloop.run(["sh", "-c", _SIGNAL, restart_file], trigger or (), echo_off=True)
    return {
        "entrypoint": ["sh", "-c", script, "restart_process", restart_file, exit_policy, *command],
        "live_update": [*live_update, signal],
    }
