"""How time and memory grow with the number of kustomizations, each a call of its own."""

import time
from statistics import median

from tests.benchmarks.generated import OBJECTS_PER_SERVICE, write_kustomization
from tests.benchmarks.report import mebibytes, seconds
from tests.benchmarks.tools import DEVLOOP, PATIENCE, Up, timed
from tests.benchmarks.workloads import SMALL, Edit

_SERVICES = 5
_SAVES = 5
# Linear growth, with room for noise.
_SLACK = 1.1


def measure(bench, options, results):
    sizes = sorted(options.sizes)
    figures = [_measure_size(bench, size) for size in sizes]
    objects = [size * (1 + _SERVICES * OBJECTS_PER_SERVICE) for size in sizes]
    title = f"{_listed(sizes)} kustomizations ({_listed(objects)} objects)"
    linear = sizes[-1] / sizes[0]
    for name in figures[0]:
        values, unit = [each[name] for each in figures], mebibytes if "memory" in name else seconds
        growth = values[-1] / values[0]
        figure = f"{', '.join(map(unit, values))}: {growth:.2f}x"
        goal = f"linear (at most {linear * _SLACK:.1f}x)"
        results.alone(title, name, figure, goal, growth <= linear * _SLACK)


def _measure_size(bench, size):
    folder, env = bench.new_folder("project"), bench.new_user()
    teams = [f"team-{number}" for number in range(size)]
    for team in teams:
        write_kustomization(folder / team, team, _SERVICES)
    (folder / "Tiltfile").write_text(f"for team in {teams}:\n    k8s_yaml(kustomize(team))\n")
    edit = Edit(folder / teams[0] / "service-0" / "deployment.yaml", SMALL.anchor)
    output, saves = bench.new_folder("output") / "render.yaml", []
    with Up("devloop", folder, env, "--no-apply", "-o", output) as up:
        cold = _time_of(output, "") - up.started
        up.finish_background_work()
        for _ in range(_SAVES):
            mark, saved = edit.save()
            saves.append(_time_of(output, mark) - saved)
            up.settle(2)
        memory = up.memory()
    return {
        "first render": cold,
        "save to rendered file": median(saves),
        "`devloop render`, unchanged": timed([DEVLOOP, "render"], folder, env)[0],
        "resident memory": memory,
    }


def _time_of(output, mark):
    deadline, read = time.perf_counter() + PATIENCE, None
    while (now := time.perf_counter()) < deadline:
        if output.exists() and read != (read := output.stat().st_mtime_ns):
            if mark in output.read_text():
                return now
        time.sleep(0.002)
    raise AssertionError("the render never held the change")


def _listed(numbers):
    return " and ".join(f"{number:,}" for number in numbers)
