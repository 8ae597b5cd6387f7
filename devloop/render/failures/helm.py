"""Helm's error, at its line in the template or values file."""

import re
from pathlib import Path

from devloop.diagnostics import Diagnostic, Span
from devloop.process import Finished
from devloop.render.scan.tree import yaml_file
from devloop.watch.state import look

_PLACE = re.compile(r"[\w.-]+/((?:charts/[\w.-]+/)*templates/[^\s:()\"]+)(?::(\d+)(?::(\d+))?)?")
_PREAMBLE = re.compile(r"""^.*(?:executing "[^"]*" at|error at \([^)]*\):|\d: )\s*""", re.DOTALL)


def explain_helm(chart: Path, values: tuple[Path, ...], finished: Finished) -> Diagnostic:
    for path in (chart / "Chart.yaml", chart / "values.yaml", *values):
        if fault := yaml_file(path, look(path)).fault():
            return fault
    text = finished.stderr.partition("Error: ")[2] or finished.stderr or f"it {finished.ending}"
    text = text.partition("\nUse --debug")[0].strip()
    text = re.sub(r"anchor '.*?'", "anchor", text)  # an unquoted password that starts with `*`
    places = list(_PLACE.finditer(text))
    if not places:
        fix = "check the chart and its values"
        if "missing in charts/" in text:
            fix = "run `helm dependency build` in the chart's folder"
        return Diagnostic("helm-failed", f"helm failed: {' '.join(text.split())}", help=fix)

    # With `include`, the last place that has a line is the template that went wrong.
    place = next((match for match in reversed(places) if match[2]), places[0])
    path = chart / place[1]
    source = (look(path).data or b"").decode(errors="replace")
    reason, fix = " ".join(_PREAMBLE.sub("", text).split()), "correct the template or its values"
    line = int(place[2] or 1)
    if yaml_line := re.search(r"YAML parse error.*line (\d+)", text):
        line = min(int(yaml_line[1]), source.count("\n") or 1)
        reason = f"the template's output is not valid YAML: {reason}"
        fix = "look near this line, which counts the output; `helm template --debug` prints that"
    elif "nil pointer" in reason:
        fix = "set that value's parent in values.yaml, or guard it with `with`"
    span = Span(path, line, int(place[3] or 0) + 1, source=source)
    return Diagnostic("helm-failed", f"helm failed: {reason}", span, help=fix)
