"""One workload under both tools: first start, saves, memory, idle CPU and restart."""

import time
from collections import defaultdict
from statistics import median

from tests.benchmarks.report import mebibytes, seconds
from tests.benchmarks.runs import Runs
from tests.benchmarks.tools import TOOLS, Up

_LONGEST_PAUSE = 2
_OWN_SHARE = 0.04
_IDLE_PERCENT = 1


def measure(bench, cluster, project, options, results):
    workload, deployed = project.workload, project.deployed
    samples = defaultdict(lambda: defaultdict(list))
    starts = options.starts or workload.starts
    for turn in range(starts):
        for tool in TOOLS:
            cluster.empty()
            env = bench.new_user()
            with Up(tool, project.folder, env) as up:
                samples["first"][tool].append(cluster.time_of_all(deployed) - up.started)
                up.finish_background_work()
                if turn == starts - 1:
                    if tool == "devloop":
                        idle = _idle_percent(up, options.idle)
                    for _ in range(options.saves or workload.saves):
                        whole, own = _save(bench, cluster, project, up)
                        samples["save"][tool].append(whole)
                        samples["own"][tool].append(own)
                    samples["memory"][tool].append(up.memory())
            mark, _ = project.edit.save()
            with Up(tool, project.folder, env) as up:
                samples["restart"][tool].append(cluster.time_of(mark) - up.started)

    title, own = workload.title, median(samples["own"]["devloop"])
    names = {"save": "save to cluster", "first": "first start", "restart": "restart after one edit"}
    for (key, name), goal in zip(names.items(), workload.goals, strict=True):
        results.against(title, name, samples[key], goal)
    results.against(title, "resident memory", samples["memory"], 1, mebibytes)
    goal = f"at most {seconds(_OWN_SHARE)}"
    results.alone(title, "a save, beyond kustomize", seconds(own), goal, own <= _OWN_SHARE)
    results.alone(
        title, "idle CPU", f"{idle:.2f}%", f"under {_IDLE_PERCENT}%", idle < _IDLE_PERCENT
    )


def _save(bench, cluster, project, up):
    """The whole time, and the part of it outside the kustomize process."""
    with Runs(bench.kustomize) as runs:
        mark, saved = project.edit.save()
        seen = cluster.time_of(mark)
        up.settle(_LONGEST_PAUSE)
    return seen - saved, seen - saved - runs.seconds_between(saved, seen)


def _idle_percent(up, period):
    before = up.cpu_seconds()
    time.sleep(period)
    return 100 * (up.cpu_seconds() - before) / period
