"""Figures beside their goals. Rows go through a file, since several processes add them."""

import json
import os
import platform
import sys
from statistics import median

from tests.support.binaries import NEWEST

HEADINGS = {
    "against": ["Workload", "Measure", "Tilt", "devloop", "Ratio", "Goal", "Met"],
    "alone": ["Workload", "Measure", "devloop", "Goal", "Met"],
}


def seconds(value):
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.2f} s"


def mebibytes(value):
    return f"{value / 2**20:.1f} MiB"


class Results:
    def __init__(self, folder):
        self._file = folder / "results.jsonl"
        self._file.touch()

    def against(self, workload, measure, samples, goal, unit=seconds):
        """`samples` has a list for each tool, and `goal` is the least of Tilt's median over ours."""
        theirs, ours = median(samples["tilt"]), median(samples["devloop"])
        figures = [unit(theirs), unit(ours), f"{theirs / ours:.2f}x", f"{goal}x"]
        measure += f" (n={len(samples['devloop'])})"
        self._add("against", [workload, measure, *figures, _verdict(theirs / ours >= goal)])
        for tool, values in samples.items():
            print(f"    {tool}: {', '.join(map(unit, values))}", file=sys.stderr)

    def alone(self, workload, measure, figure, goal="", met=None):
        self._add("alone", [workload, measure, figure, goal, _verdict(met) if goal else ""])

    def skip(self, what, why):
        self._add("skipped", [f"Skipped: {what}: {why}."])

    def markdown(self):
        rows = [json.loads(line) for line in self._file.read_text().splitlines()]
        blocks = [_setting()]
        for table, heading in HEADINGS.items():
            if found := [cells for kind, cells in rows if kind == table]:
                lines = [heading, ["---"] * len(heading), *found]
                blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in lines))
        return "\n\n".join([*blocks, *(cells[0] for kind, cells in rows if kind == "skipped")])

    def _add(self, kind, cells):
        print(*cells, sep="  ", file=sys.stderr)
        with self._file.open("a") as file:
            print(json.dumps([kind, cells]), file=file)


def _verdict(met):
    return "yes" if met else "**no**"


def _setting():
    return (
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}, Tilt {NEWEST['tilt']}, "
        f"kustomize {NEWEST['kustomize']}, Kubernetes {NEWEST['kubernetes-server']}"
    )
