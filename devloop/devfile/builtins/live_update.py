"""The steps of `live_update=`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.devfile.builtins.commands import CommandLine, command_of
from devloop.devfile.builtins.files import PathLike
from devloop.devfile.context import Context
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.model.images import (
    FallBackOn,
    Image,
    InitialSync,
    LiveUpdate,
    RestartContainer,
    Run,
    SourceTree,
    Step,
    Sync,
)

S = TypeVar("S", bound=Step)

_ORDER = (InitialSync, FallBackOn, Sync, Run)


@dataclass
class _Steps:
    unused: dict[int, Step] = field(default_factory=dict)


@builtin
def initial_sync() -> InitialSync:
    """Sync every file, and run the steps, in each container as soon as it starts."""
    return _declare(InitialSync(span=context().site().span()))


@builtin
def fall_back_on(paths: PathLike | Sequence[PathLike]) -> FallBackOn:
    """A change to these files or folders builds the image again."""
    current = context()
    found = tuple(map(current.path, as_list(paths)))
    return _declare(FallBackOn(found, span=current.site().span()))


@builtin
def sync(local_path: PathLike, remote_path: str) -> Sync:
    """Copy changes to this file or folder into the running containers."""
    if not remote_path.startswith("/"):
        fix = "give the whole path in the container, such as /app/src"
        refuse("remote_path", f"`{remote_path}` is not an absolute path", fix, 1)
    current = context()
    return _declare(Sync(current.path(local_path), remote_path, span=current.site().span()))


@builtin
def run(
    cmd: CommandLine, trigger: PathLike | Sequence[PathLike] = (), echo_off: bool = False
) -> Run:
    """Run a command in the containers after a sync; with `trigger`, only if those paths changed."""
    if not (command := command_of(cmd)):
        refuse("cmd", "the command is empty", "give a string or a list of arguments", 0)
    current = context()
    triggers = tuple(map(current.path, as_list(trigger)))
    return _declare(Run(command, triggers, echo_off, span=current.site().span()))


@builtin
def restart_container() -> RestartContainer:
    """Tilt's step for Docker Compose. For Kubernetes, use `ext://restart_process`."""
    return _declare(RestartContainer(span=context().site().span()))


def live_update_of(steps: Sequence[Step], trees: tuple[SourceTree, ...]) -> LiveUpdate:
    reached = 0
    for step in steps:
        context().state(_Steps).unused.pop(id(step), None)
        if isinstance(step, RestartContainer):
            fix = "use docker_build_with_restart() from ext://restart_process"
            raise _misplaced(step, "Kubernetes cannot restart a container and keep its files", fix)
        if _ORDER.index(type(step)) < reached:
            fix = "order the steps as initial_sync, fall_back_on, sync, run"
            raise _misplaced(step, "this live update step comes too late", fix)
        reached = _ORDER.index(type(step))
    return LiveUpdate(
        tuple(step for step in steps if isinstance(step, Sync)),
        tuple(step for step in steps if isinstance(step, Run)),
        tuple(path for step in steps if isinstance(step, FallBackOn) for path in step.paths),
        any(isinstance(step, InitialSync) for step in steps),
        trees,
    )


def check_steps_are_used(current: Context) -> None:
    for step in current.state(_Steps).unused.values():
        fix = "pass it in the `live_update` of docker_build() or custom_build(), or remove it"
        raise _misplaced(step, "this live update step is never used", fix)


def check_steps_are_watched(chain: Sequence[Image]) -> None:
    image, roots = chain[-1], [tree.root for each in chain for tree in each.trees]
    named = [(step.local, step.span) for step in image.live_update.syncs]
    for path, span in named + [(path, image.span) for path in image.live_update.fall_back_on]:
        if not any(path.is_relative_to(root) or root.is_relative_to(path) for root in roots):
            message = f"{relative(path)} is not among the files that {image.name} is built from"
            fix = "name a path inside the build's context or `deps`"
            raise Problem(Diagnostic("bad-argument", message, span, help=fix))


def _declare(step: S) -> S:
    context().state(_Steps).unused[id(step)] = step
    return step


def _misplaced(step: Step, message: str, fix: str) -> Problem:
    return Problem(Diagnostic("bad-argument", message, step.span, help=fix))
