"""Whether memory stays flat over many edits, each of which reaches the cluster."""

from tests.benchmarks.report import mebibytes
from tests.benchmarks.tools import Up
from tests.benchmarks.workloads import SMALL

_FLAT = 1.05


def measure(bench, cluster, options, results):
    project, readings = SMALL.prepare(bench), []
    warm = max(options.edits // 10, 1)
    cluster.empty()
    with Up("devloop", project.folder, bench.new_user()) as up:
        cluster.time_of_all(project.deployed)
        for count in (warm, options.edits - warm):
            for _ in range(count):
                cluster.time_of(project.edit.save()[0])
            readings.append(up.memory())
    early, late = readings
    results.alone(
        SMALL.title,
        f"resident memory after {warm:,} and {options.edits:,} edits",
        f"{mebibytes(early)}, {mebibytes(late)}",
        f"flat (within {_FLAT - 1:.0%})",
        late <= early * _FLAT,
    )
