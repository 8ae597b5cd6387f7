"""Inside tests/node/with-node: from saving a source file until the forward serves the new page."""

import contextlib
import http.client
import os
import subprocess
import time
from collections import defaultdict
from typing import NamedTuple

from tests.benchmarks.isolation import ROOT
from tests.benchmarks.tools import PATIENCE, TOOLS, Up
from tests.benchmarks.workloads import Edit, copy_tree

_SAVES = 7


class Case(NamedTuple):
    file: str
    port: int
    goal: float
    # Long enough for a replaced pod to end.
    pause: float
    # Each request passes through the API server and the kubelet, and would slow a build.
    poll: float


CASES = {
    "live update": Case("web/site/index.html", 8080, goal=3, pause=0.3, poll=0.005),
    "rebuild": Case("api/message.json", 8081, goal=1.25, pause=2, poll=0.04),
}


def measure(bench, options, results):
    samples, saves = defaultdict(lambda: defaultdict(list)), options.saves or _SAVES
    for tool in TOOLS:
        folder = bench.new_folder("project")
        copy_tree(ROOT / "examples" / "two-services", folder)
        env = bench.new_user() | {
            "PATH": f"{bench.bin}:{os.environ['PATH']}",
            "KUBECONFIG": os.environ["KUBECONFIG"],
            "BASE_IMAGE": os.environ["DEVLOOP_TEST_BASE_IMAGE"],
        }
        del env["DOCKER_HOST"]  # with-node has its own daemon on the usual socket
        with Up(tool, folder, env, "-f", "Devfile.py") as up:
            for case in CASES.values():
                _time_of(case, "Hello")
            up.finish_background_work()
            for name, case in CASES.items():
                edit = Edit(folder / case.file, "Hello")
                for step in range(saves):
                    # The kubelet looks at its pods once a second: meet it at every phase in turn.
                    time.sleep(case.pause + step / saves)
                    mark, saved = edit.save()
                    samples[name][tool].append(_time_of(case, mark) - saved)
        remove = ["kubectl", "delete", "deployment,service", "web", "api", "--cascade=foreground"]
        subprocess.run(remove, check=True, stdout=subprocess.DEVNULL)
    for name, case in CASES.items():
        results.against("two services", f"save to served page, {name}", samples[name], case.goal)


def _time_of(case, mark):
    deadline = time.perf_counter() + PATIENCE
    while time.perf_counter() < deadline:
        # A short timeout, so that a request to a pod that is going away does not hide the new one.
        connection = http.client.HTTPConnection("127.0.0.1", case.port, timeout=0.25)
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(connection),
        ):
            connection.request("GET", "/")
            if mark.encode() in connection.getresponse().read():
                return time.perf_counter()
        time.sleep(case.poll)
    raise AssertionError(f"port {case.port} never served the change")
