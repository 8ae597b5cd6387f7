"""The benchmark still runs. Its figures mean nothing beside other tests, so none is judged."""

import subprocess
import sys

from tests.benchmarks.isolation import ROOT
from tests.support.tilt import loopback_only


def test_the_small_workload_yields_a_table(project):
    loopback_only(project, "true")  # skips where there are no network namespaces
    options = [
        "--parts",
        "loop",
        "--workloads",
        "small",
        "kubeflow",
        "--saves",
        "1",
        "--starts",
        "1",
        "--idle",
        "0.1",
    ]
    argv = [sys.executable, "-m", "tests.benchmarks", *options]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| small | save to cluster (n=1) |" in done.stdout
    assert "Skipped: Kubeflow, one kustomization: set CORPUS" in done.stdout
