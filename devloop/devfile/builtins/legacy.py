"""Tilt's version check, and its settings that have no meaning here."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.commands import CommandLine
from devloop.devfile.builtins.files import PathLike
from devloop.devfile.builtins.structs import Struct
from devloop.diagnostics import Diagnostic, Problem

TILT_VERSION = (0, 36, 3)

_COMPARISON = re.compile(r"(>=|<=|==|!=|[<>=!]|)\s*v?(\d+(?:\.\d+){0,2})(?:\.x)*(?:[-+]\S+)?\s*")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    **dict.fromkeys(["", "=", "=="], operator.eq),
    **dict.fromkeys(["!", "!="], operator.ne),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@builtin
def version_settings(check_updates: bool = True, constraint: str = "") -> None:
    """Fail unless the version of Tilt that devloop stands in for is in this semver range."""
    options = [option.strip() for option in constraint.split("||")] if constraint else []
    if any(not option or _COMPARISON.sub("", option) for option in options):
        fix = 'write it like ">=0.30.0" or ">=0.30.0 <0.40.0"'
        refuse("constraint", f"`{constraint}` is not a range of versions", fix, 1)
    if options and not any(map(_is_met, options)):
        version = ".".join(map(str, TILT_VERSION))
        raise Problem(
            Diagnostic(
                "tilt-version",
                f"this asks for Tilt {constraint}, and devloop stands in for Tilt {version}",
                context().site().argument("constraint", 1),
                help="widen the constraint, or upgrade devloop",
            )
        )


def _is_met(comparisons: str) -> bool:
    for sign, digits in _COMPARISON.findall(comparisons):
        wanted = tuple(map(int, digits.split(".")))
        if not _OPERATORS[sign](TILT_VERSION[: len(wanted)], wanted):
            return False
    return True


@builtin
def local_git_repo(paths: PathLike) -> Struct:
    """An object whose `paths(path)` gives an absolute path in this repository."""
    root = context().path(paths)
    if not (root / ".git").exists():
        refuse("paths", f"{paths} is not a git repository", "name the folder that holds .git", 0)
    return Struct(paths=lambda path: str(context().path(root / path.lstrip("/"))))


@builtin
def analytics_settings(enable: bool) -> None:
    """No effect: devloop sends no analytics."""


@builtin
def experimental_analytics_report(tags: Mapping[str, str]) -> None:
    """No effect: devloop sends no analytics."""


@builtin
def experimental_telemetry_cmd(
    cmd: CommandLine, cmd_bat: CommandLine = "", period: str = "", dir: str = ""
) -> None:
    """No effect: devloop collects no telemetry."""


@builtin
def experimental_metrics_settings(*args: Any, **kwargs: Any) -> None:
    """No effect: devloop collects no metrics."""


@builtin
def disable_snapshots() -> None:
    """No effect: devloop has no snapshots."""


@builtin
def set_team(team_id: str) -> None:
    """No effect: devloop has no hosted service."""


@builtin
def enable_feature(msg: str) -> None:
    """No effect: devloop has no feature flags."""


@builtin
def disable_feature(msg: str) -> None:
    """No effect: devloop has no feature flags."""
