import contextlib
import os
import signal
import subprocess
import sys

import pytest

from extensions.restart_process import custom_build_with_restart
from tests.support.images import declare
from tests.support.project import PATIENCE, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the supervisor reads /proc")


@pytest.fixture
def supervise(project):
    """Starts the container's command here, and returns it with a function that restarts it."""
    started = []

    def start(entrypoint, **options):
        devfile = 'build("web", "make", ["."], entrypoint, [sync(".", "/app")], **options)'
        options["restart_file"] = str(project / "pid")
        names = {"build": custom_build_with_restart, "entrypoint": entrypoint, "options": options}
        [image] = declare(project, devfile, **names).all
        argv = [word.replace("$$", "$") for word in image.entrypoint]  # as Kubernetes does
        started.append(subprocess.Popen(argv, cwd=project.root, start_new_session=True))
        step = image.live_update.runs[-1].command.argv

        def restart():
            assert (project / "pid").read_text() == f"{started[-1].pid}\n"
            subprocess.run(step, check=True)

        return started[-1], restart

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def starts(project):
    return (project / "starts").read_text().count("\n") if (project / "starts").exists() else 0


def test_the_container_ends_with_its_process(supervise):
    assert supervise("exit 3")[0].wait(PATIENCE) == 3


def test_or_it_waits_for_the_next_update(project, supervise):
    process, restart = supervise("echo >> starts; exit 3", exit_policy="continue")
    eventually(lambda: starts(project) == 1)
    restart()
    eventually(lambda: starts(project) == 2)
    assert process.poll() is None


def test_the_process_hears_of_restarts_and_of_the_end(project, supervise):
    process, restart = supervise(
        "trap 'echo >> ends; exit 7' TERM; sleep 60 & echo >> starts; wait"
    )
    eventually(lambda: starts(project) == 1)
    restart()
    eventually(lambda: starts(project) == 2)
    process.terminate()
    assert process.wait(PATIENCE) == 7
    assert (project / "ends").read_text() == "\n\n"
