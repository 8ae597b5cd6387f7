"""Running the command of a resource, and saying why it failed."""

from collections.abc import Awaitable, Mapping

from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.masking import secrets
from devloop.model.command import Command
from devloop.model.resources import Resource
from devloop.process import Finished, children

_LINES_SHOWN = 10


async def run_command(
    resource: Resource,
    argument: str,
    command: Command,
    show: children.OnLine,
    env: Mapping[str, str] | None = None,
    background: children.Background | None = None,
) -> bytes:
    """Raises Problem. Only an apply_cmd's stdout is returned; the rest is shown."""
    secrets.learn_environment(dict(command.env))
    await show(f"$ {command}")
    running = children.run(
        command.argv,
        cwd=command.folder,
        env=command.environment() | dict(env or {}),
        on_line=show,
        keep_stdout=argument == "apply_cmd",
        background=background,
    )
    finished = await started(resource, argument, running)
    if finished.code:
        raise failure(resource, argument, finished.ending, finished.stderr)
    return finished.stdout


async def started(resource: Resource, argument: str, running: Awaitable[Finished]) -> Finished:
    try:
        return await running
    except (OSError, ValueError) as error:
        raise failure(resource, argument, f"cannot start: {error}") from None


def failure(resource: Resource, argument: str, what: str, output: str = "") -> Problem:
    return Problem(
        Diagnostic(
            "command-failed",
            f"the {argument} of {resource.name} {what}",
            resource.where(argument, 1 if argument in ("cmd", "apply_cmd") else None),
            notes=tuple(output.splitlines()[-_LINES_SHOWN:]),
            help="correct it and save, or trigger the resource to run it again",
        )
    )
