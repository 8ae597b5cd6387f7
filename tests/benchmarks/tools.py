"""Tilt and devloop as a user starts them, and what can be seen of them from outside."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.api_server import free_port
from tests.support.binaries import binary
from tests.support.project import NO_MIRROR

TOOLS = ("tilt", "devloop")
DEVLOOP = Path(sys.executable).with_name("devloop")
PATIENCE = 60
_QUIET_FOR = 0.3
_QUIET_CPU = 0.015


class Workbench:
    """A scratch folder, with the programs that both tools find on PATH."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir()
        # A copy, so that every process that runs this file is one of ours.
        self.kustomize = Path(shutil.copy(binary("kustomize"), self.bin))
        (self.bin / "kubectl").symlink_to(binary("kubectl"))
        self.kubeconfig = folder / "kubeconfig"

    def new_folder(self, name):
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))

    def new_user(self):
        """An environment whose caches are empty."""
        home = self.new_folder("home")
        return {
            "PATH": f"{self.bin}:{os.defpath}",
            "HOME": str(home),
            "TMPDIR": str(home),
            "LANG": "C.UTF-8",
            "KUBECONFIG": str(self.kubeconfig),
            # A network namespace does not hide the machine's Docker socket.
            "DOCKER_HOST": f"unix://{home}/no-docker",
            "TILT_DISABLE_ANALYTICS": "1",
            "DEVLOOP_OFFLINE": "1",
            **{f"DEVLOOP_{tool}_MIRROR": NO_MIRROR for tool in ("KUSTOMIZE", "KUBECTL", "HELM")},
        }


def timed(argv, folder, env):
    """The seconds that a command took, and its stdout."""
    with tempfile.TemporaryFile() as out:
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=folder, env=env, stdout=out, stderr=subprocess.PIPE)
        took = time.perf_counter() - started
        assert done.returncode == 0, done.stderr.decode()
        out.seek(0)
        return took, out.read().decode()


class Up:
    """A running `tilt up` or `devloop up`. A failure inside `with` shows the end of its output."""

    def __init__(self, tool, folder, env, *arguments):
        argv = (
            [DEVLOOP, "up"] if tool == "devloop" else [binary(tool), "up", f"--port={free_port()}"]
        )
        self._log = Path(env["HOME"]) / f"{tool}.log"
        with self._log.open("w") as log:
            self.started = time.perf_counter()
            self._process = psutil.Popen(
                [*argv, "--stream", *arguments],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if error:
            print(self._log.read_text()[-4000:], file=sys.stderr)
        family = self._family()
        self._process.send_signal(signal.SIGINT)
        for survivor in psutil.wait_procs(family, timeout=10)[1]:
            survivor.kill()

    def cpu_seconds(self):
        """With its children, running or ended."""
        return self._total(lambda process: sum(process.cpu_times()[:4]))

    def memory(self):
        """Resident bytes, with every child but a kustomize that happens to be running."""
        return self._total(lambda p: 0 if p.name() == "kustomize" else p.memory_info().rss)

    def settle(self, at_most):
        """Wait until it has stopped working."""
        deadline = time.monotonic() + at_most
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(_QUIET_FOR)
            if self.cpu_seconds() - before < _QUIET_CPU:
                return

    def finish_background_work(self):
        """devloop starts its checks only after a pause, which `settle` would take for the end."""
        time.sleep(1)
        self.settle(30)

    def _family(self):
        return [self._process, *self._process.children(recursive=True)]

    def _total(self, read):
        total = 0
        for process in self._family():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += read(process)
        return total
