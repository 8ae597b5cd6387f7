"""Inside tests/node/with-node: from saving a source file until the forward serves the new page."""

import contextlib
import http.client
import os
import subprocess
import time
from collections import defaultdict

from tests.benchmarks.isolation import ROOT
from tests.benchmarks.tools import PATIENCE, TOOLS, Up
from tests.benchmarks.workloads import Edit, copy_tree

# The file, the port that serves it, the goal, and a pause in which a replaced pod can end.
CASES = {
    "live update": ("web/site/index.html", 8080, 3, 0.3),
    "rebuild": ("api/message.json", 8081, 1.25, 2),
}
_SAVES = 7
_POLL = 0.005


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
            for _, port, _, _ in CASES.values():
                _time_of(port, "Hello")
            up.finish_background_work()
            for name, (file, port, _, pause) in CASES.items():
                edit = Edit(folder / file, "Hello")
                for step in range(saves):
                    # The kubelet looks at its pods once a second: meet it at every phase in turn.
                    time.sleep(pause + step / saves)
                    mark, saved = edit.save()
                    samples[name][tool].append(_time_of(port, mark) - saved)
        remove = ["kubectl", "delete", "deployment,service", "web", "api", "--cascade=foreground"]
        subprocess.run(remove, check=True, stdout=subprocess.DEVNULL)
    for name, (_, _, goal, _) in CASES.items():
        results.against("two services", f"save to served page, {name}", samples[name], goal)


def _time_of(port, mark):
    deadline = time.perf_counter() + PATIENCE
    while time.perf_counter() < deadline:
        # A short timeout, so that a request to a pod that is going away does not hide the new one.
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=0.25)
        with (
            contextlib.suppress(OSError, http.client.HTTPException),
            contextlib.closing(connection),
        ):
            connection.request("GET", "/")
            if mark.encode() in connection.getresponse().read():
                return time.perf_counter()
        time.sleep(_POLL)
    raise AssertionError(f"port {port} never served the change")
