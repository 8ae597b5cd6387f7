"""No child outlives its resource or the command, and a signal always ends the command."""

import asyncio
import signal
import subprocess
import sys
import time

import psutil
import pytest

from devloop.process import Scope, children, slow
from tests.support.project import DEVLOOP, PATIENCE, eventually

SERVER = "echo $$ > pid.new; mv pid.new pid; exec sleep 60"


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def server_of(project):
    eventually((project / "pid").exists)
    return psutil.Process(int((project / "pid").read_text()))


@pytest.fixture
def start(project):
    project.script("server", SERVER)
    started = []

    def run(*argv):
        started.append(
            subprocess.Popen(argv, cwd=project.root, env=project.env, stdin=subprocess.DEVNULL)
        )
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(
    "devfile",
    [
        "local('timeout 1h server | cat')",
        "local('setsid -w server; :')",
        "local('timeout 1h server &')\nlocal('sleep 60')",
        "import subprocess\nsubprocess.run('server; :', shell=True)",
    ],
)
def test_nothing_is_left_after_a_signal(project, start, devfile, number):
    project.write({"Devfile.py": devfile})
    render = start(*DEVLOOP, "render")
    server = server_of(project)
    render.send_signal(number)
    assert render.wait(PATIENCE) in (130, -signal.SIGKILL)
    eventually(lambda: not is_running(server) and not any((project.base / "tmp").iterdir()))


def test_a_daemon_is_let_go(project, start):
    devfile = "local('setsid -f server >/dev/null 2>&1; until [ -e pid ]; do sleep 0.02; done')"
    assert project.render(devfile).code == 0
    server = server_of(project)
    assert is_running(server)
    server.kill()


def test_a_background_child_may_go_on_writing(project):
    devfile = """
        out = local("(until [ -e go ]; do sleep 0.02; done; seq 99999 && touch done) & echo now")
        assert str(out) == "now\\n"
        local("touch go; until [ -e done ]; do sleep 0.02; done")
        """
    assert project.render(devfile).code == 0


def test_what_a_command_leaves_ends_with_its_owner(project):
    project.script("server", SERVER)

    async def scenario():
        background = children.Background()
        argv = ["sh", "-c", "timeout 1h server & seq 50000"]
        finished = await children.run(
            argv, cwd=project.root, env=project.env, background=background
        )
        assert finished.stdout.split() == [b"%d" % number for number in range(1, 50001)]
        server = server_of(project)
        assert is_running(server)
        await background.end()
        assert not is_running(server)

    asyncio.run(scenario())


def test_large_input_and_output_pass_whole():
    data, lines = b"line\n" * 200_000 + b"end", []
    assert Scope().run(["cat"], stdin=data, on_line=lines.append).stdout == data
    assert lines == data.decode().split("\n")
    assert asyncio.run(children.run(["cat"], stdin=data)).stdout == data
    assert Scope().run(["true"], stdin=data).code == 0
    assert asyncio.run(children.run(["true"], stdin=data)).code == 0


def test_the_name_of_a_slow_tool_has_no_credentials():
    argv = ["/bin/git", "-c", "token=abc", "fetch", "https://me:abc@localhost/repo", "main"]
    assert slow.name_of(argv) == "`git fetch main`"


STUBBORN = """
import asyncio, contextlib, time
from devloop.cli import main, render
from devloop.cli.running import run_until_stopped
from devloop.process import children

async def work():
    async with children.child(["server"]):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)
        open("ignored", "w").close()
        time.sleep(60)

render.run = lambda invocation: run_until_stopped(work())
main.main()
"""


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_ends_a_loop_that_ignores_it(project, start, presses):
    command = start(sys.executable, "-c", STUBBORN, "render")
    server = server_of(project)
    command.send_signal(signal.SIGINT)
    eventually((project / "ignored").exists)
    began = time.monotonic()
    if presses == 2:
        command.send_signal(signal.SIGINT)
    assert command.wait(PATIENCE) == 130
    assert presses == 1 or time.monotonic() - began < 3
    eventually(lambda: not is_running(server))
