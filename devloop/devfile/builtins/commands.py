"""local(), and commands as the other builtins take them."""

import functools
import os
import re
from collections.abc import Mapping, Sequence

from devloop.cluster.contexts.pinning import NOWHERE
from devloop.devfile.blob import Blob
from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.chart_output import note_generated_values
from devloop.devfile.context import Context
from devloop.devfile.echo import Echo
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.masking import secrets
from devloop.model.command import Command

CommandLine = str | Sequence[str | os.PathLike[str]]
_LINES_SHOWN = 10


def command_of(
    line: CommandLine, folder: str = "", env: Mapping[str, str] | None = None
) -> Command:
    argv = ("sh", "-c", line) if isinstance(line, str) else tuple(map(str, line))
    current, variables = context(), tuple((env or {}).items())
    return Command(argv if line else (), current.path(folder), variables, current.session.guarded)


@builtin
def local(
    command: CommandLine,
    quiet: bool = False,
    command_bat: CommandLine = "",
    echo_off: bool = False,
    env: Mapping[str, str] | None = None,
    dir: str = "",
    stdin: str | Blob | None = None,
) -> Blob:
    """Run a command now, a string under `sh -c`, and return its stdout. A failure ends the load."""
    current, spec = context(), command_of(command, dir, env)
    if not spec.argv:
        refuse("command", "the command is empty", "give a string or a list of arguments", 0)
    current.before_effect()
    secrets.learn_environment(dict(spec.env))
    secrets.learn_credentials_in(str(spec))
    shown = "the command" if echo_off else f"`{spec}`"
    if not echo_off:
        current.log(f"$ {spec}", "local")
    echo, site = Echo(current), current.site().span()
    current.pin()
    wanted = {**os.environ, **dict(spec.env)}
    try:
        run = functools.partial(
            current.scope.run,
            spec.argv,
            cwd=spec.folder,
            env=current.session.guarded(wanted, spec.folder, current.allowed_contexts),
            stdin=None if stdin is None else str(stdin).encode(errors="surrogateescape"),
            name=f"{shown} at {relative(site.path)}:{site.line}",
        )
        finished = run(on_line=None if quiet else echo.show)
    except (OSError, ValueError) as error:
        fix = "check that the program and its folder exist"
        raise Problem(
            Diagnostic("command-failed", f"{shown} cannot start: {error}", help=fix)
        ) from None
    echo.finish(finished.stdout)
    current.pin()  # the command may have made a cluster
    if finished.code:
        was_blocked = re.search(rf"{re.escape(NOWHERE)}\b", finished.stderr)
        blocked = _why_blocked(current, wanted, spec) if was_blocked else []
        raise Problem(
            Diagnostic(
                "command-failed",
                f"{shown} {finished.ending}",
                notes=(*finished.stderr.splitlines()[-_LINES_SHOWN:], *blocked),
                help="correct the command; end it with `|| true` if it may fail",
            )
        )
    note_generated_values(current, spec, finished.stdout, lambda: run().stdout)
    return Blob(current, finished.stdout, "output of local()")


def _why_blocked(current: Context, env: Mapping[str, str], spec: Command) -> list[str]:
    """The refusal of each context that the command names, and of the one that it was on."""
    used = current.session.guard.context_of(env, spec.folder)
    words = re.split(r"""[\s='"]+""", str(spec))
    named = [each for each in used.others if each.name in words]
    refusals = filter(None, (each.refusal(current.allowed_contexts) for each in (*named, used)))
    return ["; ".join([found.message, *found.notes, found.help]) for found in refusals]
