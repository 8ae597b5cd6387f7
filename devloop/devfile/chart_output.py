"""Finding the generated values of a chart that local() has rendered."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from devloop.devfile.context import Context
from devloop.diagnostics import Problem
from devloop.manifests.generated import Sighting, Twin, differences
from devloop.manifests.objects import Manifest
from devloop.manifests.yaml_file import YamlFile
from devloop.model.command import Command

_RENDERS_A_CHART = re.compile(r"\bhelm(file)?\b.*\btemplate\b|--enable-helm\b", re.DOTALL)
# What Helm leaves in its output, whichever script has run it.
_FROM_A_CHART = re.compile(rb"(?m)^# Source: \S+/templates/|helm\.sh/chart:|managed-by: \W?Helm\b")
_SECRET = re.compile(rb"""\bkind"?: ["']?Secret\b""")
_WRITTEN_FILE = re.compile(r"""(?:(?<![>\d])>|\btee |\s-o |--output[= ])\s*["']?([\w./@+-]+)""")


@dataclass
class CommandOutputs:
    twins: dict[Sighting, Twin] = field(default_factory=dict)


def note_generated_values(
    context: Context, command: Command, stdout: bytes, run_again: Callable[[], bytes]
) -> None:
    """Every load runs the command anyway, so it can bear running once more."""
    if context.session.settings.command in ("", "render", "doctor"):
        return
    is_chart = bool(_RENDERS_A_CHART.search(str(command)))
    named = (command.folder / name for name in _WRITTEN_FILE.findall(str(command)) if is_chart)
    files = [path for path in named if path.is_file()]
    outputs = [stdout, *map(Path.read_bytes, files)]
    if any(_SECRET.search(each) and (is_chart or _FROM_A_CHART.search(each)) for each in outputs):
        first = _objects(outputs)
        second = _objects([run_again(), *(path.read_bytes() for path in files if path.is_file())])
        # The Devfile gets the first run's output, and the second run's files.
        context.state(CommandOutputs).twins |= differences(first, second) | differences(
            second, first
        )


def _objects(outputs: list[bytes]) -> list[Manifest]:
    found = []
    for output in outputs:
        with contextlib.suppress(Problem):  # k8s_yaml() will say what is wrong with it
            found += YamlFile(Path("(output)"), output).manifests
    return found
