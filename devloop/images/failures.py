"""A failed `docker build`, traced to its line of the Dockerfile."""

import re
from pathlib import Path

from devloop.diagnostics import Diagnostic, Span
from devloop.images.dockerfile import instructions
from devloop.model.images import DockerBuild, Image

_LINES_SHOWN = 10
_NOISE = (
    r" ---> |Removing intermediate|Sending build context|-+$|\s*\d+ \| |View build details|\s*$"
)
_NO_DAEMON = r"(?i)(cannot|failed to|trying to) connect to the docker"


def last_lines(output: str) -> tuple[str, ...]:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).splitlines()
    return tuple(line for line in lines if not re.match(_NOISE, line))[-_LINES_SHOWN:]


def explain_build(image: Image, build: DockerBuild, output: str) -> Diagnostic:
    span, fix = None, "correct what docker reports, and save"
    if re.search(_NO_DAEMON, output):
        fix = "start Docker, or check `docker context show` and DOCKER_HOST"
    elif line := _failed_line(build.dockerfile, output):
        path = build.dockerfile_path or Path("dockerfile_contents")
        span = Span(path, line, source=build.dockerfile)
        fix = "correct this instruction, or the files that it uses"
    last_step = re.split(r"(?m)^(?:Step \d+/\d+ : | > \[).*\n", output)[-1]
    message = f"{image.name} failed to build"
    found = Diagnostic("image-build-failed", message, span, help=fix, notes=last_lines(last_step))
    return found.citing(image.span and image.span.labelled("built here"))


def _failed_line(dockerfile: str, output: str) -> int | None:
    if stated := re.findall(
        r"(?im)^\S*Dockerfile\S*:(\d+)\n-+$|parse error (?:on )?line (\d+)", output
    ):
        return int("".join(stated[-1]))
    steps = instructions(dockerfile)
    if classic := re.findall(r"(?m)^Step (\d+)/\d+ : ", output):
        number = int(classic[-1])
        return steps[number - 1][0].line if 0 < number <= len(steps) else None
    # Older BuildKit only quotes the instruction.
    quoted = [text.split() for text in re.findall(r"(?m)^ > \[.*?\] (.*):$", output)]
    return next((step[0].line for step in steps if [w.text for w in step] in quoted), None)
