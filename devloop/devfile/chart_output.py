"""Finding the generated values of a chart that local() has rendered."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from devloop.devfile.context import Context
from devloop.diagnostics import Problem
from devloop.manifests.generated import Sighting, Twin, differences
from devloop.manifests.yaml_file import YamlFile

# Helm puts such a comment above each object.
_FROM_A_CHART = re.compile(rb"^# Source: \S+/templates/", re.MULTILINE)
_SECRET = re.compile(rb"""^kind: ["']?Secret\b""", re.MULTILINE)


@dataclass
class CommandOutputs:
    twins: dict[Sighting, Twin] = field(default_factory=dict)


def note_generated_values(context: Context, output: bytes, run_again: Callable[[], bytes]) -> None:
    """Every load runs the command anyway, so it can bear running once more."""
    is_deployed = context.session.settings.command not in ("", "render", "doctor")
    if is_deployed and _FROM_A_CHART.search(output) and _SECRET.search(output):
        with contextlib.suppress(Problem):  # k8s_yaml() will say what is wrong with it
            first = YamlFile(context.folder, output).manifests
            second = YamlFile(context.folder, run_again()).manifests
            context.state(CommandOutputs).twins |= differences(first, second)
