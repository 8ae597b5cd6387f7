"""What a save costs `devloop up` in a very large folder.

    tests/node/with-node .venv/bin/python -m tests.benchmarks.large_trees [context] [deps] [watch_file]

`context` needs the node. The figures are the CPU time of devloop's own process, all threads together.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.tools import DEVLOOP

_FILES_IN_A_FOLDER = 50
_PATIENCE = 600
_POD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: large}
spec:
  selector: {matchLabels: {app: large}}
  template:
    metadata: {labels: {app: large}}
    spec:
      containers: [{name: main, image: shop/large, command: [sleep, inf]}]
"""
_CONTEXT = """\
allow_k8s_contexts("devloop-node")
k8s_yaml("pod.yaml")
docker_build("shop/large", "tree", live_update=[sync("tree", "/app")],
             dockerfile_contents="FROM localhost:5000/busybox\\nCOPY 0 /app/0")
"""
# The number of files, the Devfile, and what devloop prints when it has dealt with a save.
CASES = {
    "context": (100_000, _CONTEXT, "synced 1 file"),
    "deps": (100_000, 'local_resource("large", "echo ran $((6*7))", deps=["tree"])', "ran 42"),
    "watch_file": (20_000, 'watch_file("tree")\nprint("loaded", 42)', "loaded 42"),
}


class Loop:
    def __init__(self, process, log):
        self._process, self._log = process, log

    def cpu(self):
        return sum(self._process.cpu_times()[:2])

    def said(self, text):
        return self._log.read_text().count(text)

    def wait_for(self, text, times):
        deadline = time.monotonic() + _PATIENCE
        while self.said(text) < times:
            assert time.monotonic() < deadline, self._log.read_text()[-4000:]
            time.sleep(0.002)

    def settle(self, quiet_for):
        while True:
            before = self.cpu()
            time.sleep(quiet_for)
            if self.cpu() - before < 0.015:
                return


@contextlib.contextmanager
def _running(project):
    log, env = project / "log", os.environ | {"XDG_CACHE_HOME": str(project / "cache")}
    if "KUBECONFIG" not in env:
        env["KUBECONFIG"] = os.devnull
    with log.open("w") as out:
        argv = [DEVLOOP, "up", "--stream"]
        process = psutil.Popen(
            argv, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=out
        )
    try:
        yield Loop(process, log)
    finally:
        process.terminate()
        process.wait()


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def measure(name, project, saves, idle):
    size, devfile, done = CASES[name]
    tree = project / "tree"
    for number in range(size):
        folder = number // _FILES_IN_A_FOLDER
        _write(tree / str(folder % 40) / str(folder) / f"{number}.txt", str(number))
    _write(project / "Devfile.py", devfile)
    _write(project / "pod.yaml", _POD)
    edits = {
        "edit": lambda n: _write(tree / "0/0" / f"{n}.txt", "edited"),
        "new file": lambda n: _write(tree / "0/0" / f"new-{n}", "new"),
        "new folder": lambda n: _write(tree / "0/0" / f"folder-{n}" / "file", "new"),
        "deleted file": lambda n: (tree / "0/0" / f"{n}.txt").unlink(),
    }
    with _running(project) as loop:
        loop.wait_for("1/1" if name == "context" else done, 1)
        loop.settle(2)
        print(f"{name}, {size:,} files: start-up takes {loop.cpu():.1f} s of CPU", flush=True)
        for title, edit in edits.items():
            before, waits = loop.cpu(), []
            for number in range(saves):
                times, saved = loop.said(done), time.perf_counter()
                edit(number)
                loop.wait_for(done, times + 1)
                waits.append(time.perf_counter() - saved)
                loop.settle(0.25)
            cpu, wait = (loop.cpu() - before) / saves * 1000, median(waits) * 1000
            print(f"  {title}: {cpu:.0f} ms of CPU, done after {wait:.0f} ms", flush=True)
        before = loop.cpu()
        time.sleep(idle)
        print(f"  idle: {(loop.cpu() - before) / idle:.2%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--saves", type=int, default=10)
    parser.add_argument("--idle", type=float, default=30)
    options = parser.parse_args()
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder), options.saves, options.idle)


if __name__ == "__main__":
    main()
