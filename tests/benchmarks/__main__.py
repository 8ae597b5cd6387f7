"""Measure devloop against real Tilt, and print a Markdown table. See docs/performance.md."""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import commands, endurance, isolation, pages, report, saves, scaling
from tests.benchmarks.cluster import Cluster
from tests.benchmarks.tools import Workbench
from tests.benchmarks.workloads import WORKLOADS
from tests.support.binaries import binary

PARTS = ("loop", "commands", "endurance", "scaling", "node")


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("--corpus", type=Path, help="the folder with kubeflow-1.9.1 and cluster-api-1.9.0")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--saves", type=int, help="saves for each median (default: fewer where Tilt is slow)")
    add("--starts", type=int, help="first starts and restarts for each median (default: likewise)")
    add("--idle", type=float, default=8, help="seconds over which idle CPU is measured")
    add("--edits", type=int, default=1000, help="edits over which memory should stay flat")
    add("--sizes", nargs="+", type=int, default=[75, 300], help="kustomizations, for scaling")
    # The launcher's network namespace, and the folder that it reads the results from.
    add("--inside", nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


def launch(options):
    for name in ("kustomize", "kubectl", "tilt", "etcd", "kube-apiserver"):
        binary(name)  # while there is a network
    compileall.compile_dir(isolation.ROOT / "devloop", quiet=1)  # as an installation does
    groups = [
        (isolation.LOOPBACK_ONLY, [part for part in options.parts if part != "node"]),
        (isolation.WITH_NODE, [part for part in options.parts if part == "node"]),
    ]
    failed = False
    with tempfile.TemporaryDirectory(prefix="devloop-bench-") as folder:
        results = report.Results(Path(folder))
        for wrapper, parts in groups:
            if parts == ["node"] and os.geteuid():
                results.skip("Save to served page", "tests/node/with-node needs root")
            elif parts:
                again = [sys.executable, "-m", "tests.benchmarks", *sys.argv[1:], "--parts", *parts]
                inside = ["--inside", isolation.network(), folder]
                env = os.environ | {"PYTHON": sys.executable}
                failed |= subprocess.run([*wrapper, *again, *inside], env=env).returncode != 0
        print(results.markdown())
    return int(failed)


def measure(options):
    outer_network, folder = options.inside
    if isolation.network() == outer_network:
        sys.exit("the benchmark runs only in a network namespace of its own")
    results = report.Results(Path(folder))
    bench = Workbench(Path(tempfile.mkdtemp(dir=folder)))
    if "node" in options.parts:
        pages.measure(bench, options, results)
        return
    workloads = []
    for name in options.workloads if {"loop", "commands"} & {*options.parts} else []:
        workload = WORKLOADS[name]
        if workload.tree and not (options.corpus and (options.corpus / workload.tree).is_dir()):
            results.skip(workload.title, f"set CORPUS to a folder that holds {workload.tree}")
        else:
            workloads.append(workload.prepare(bench, options.corpus))
    with Cluster(bench) as cluster:
        for project in workloads if "loop" in options.parts else []:
            saves.measure(bench, cluster, project, options, results)
        if "endurance" in options.parts:
            endurance.measure(bench, cluster, options, results)
    if "commands" in options.parts:
        commands.measure(bench, workloads, results)
    if "scaling" in options.parts:
        scaling.measure(bench, options, results)


if __name__ == "__main__":
    options = parse()
    sys.exit(measure(options) if options.inside else launch(options))
