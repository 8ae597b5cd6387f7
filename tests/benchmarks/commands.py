"""Commands that run once: `--help`, and `render` with nothing changed."""

from statistics import median

from tests.benchmarks.report import seconds
from tests.benchmarks.tools import DEVLOOP, timed
from tests.benchmarks.workloads import KUBEFLOW, SMALL

_RUNS = 7
_HELP = 0.08
_SMALL_RENDER = 0.2
_TIMES_KUSTOMIZE = 8


def measure(bench, projects, results):
    took = _warm(bench, bench.folder, "--help")
    results.alone(
        "none", "`devloop --help`", seconds(took), f"under {seconds(_HELP)}", took < _HELP
    )
    for project in (p for p in projects if p.workload in (SMALL, KUBEFLOW)):
        # All objects, as `kustomize build` prints them.
        (project.folder / "Devfile.py").write_text(
            f"k8s_yaml(kustomize({project.workload.root!r}))"
        )
        took = _warm(bench, project.folder, "render")
        figure, goal, met = (
            seconds(took),
            f"at most {seconds(_SMALL_RENDER)}",
            took <= _SMALL_RENDER,
        )
        if project.workload is KUBEFLOW:
            build = project.build()[0]
            figure += f", {build / took:.2f}x `kustomize build` ({seconds(build)})"
            goal, met = f"{_TIMES_KUSTOMIZE}x", build / took >= _TIMES_KUSTOMIZE
        results.alone(project.workload.title, "`devloop render`, unchanged", figure, goal, met)


def _warm(bench, folder, argument):
    env = bench.new_user()
    times = [timed([DEVLOOP, argument], folder, env)[0] for _ in range(1 + _RUNS)]
    return median(times[1:])
