"""One load gives way to the next, and only a good one leaves its environment."""

import asyncio
import os
import queue
import subprocess
import threading

import pytest

from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.engine.store import Store
from devloop.model.command import Command
from devloop.model.events import Log, Reported, Resolved
from devloop.model.settings import Settings
from devloop.process import Cancelled, children, environment, in_thread, slow
from tests.support.project import DEVLOOP, PATIENCE, eventually


class Loads:
    def __init__(self, project):
        self.project, self.events = project, queue.Queue()
        store, self.take = Store(), self.events.put
        store.follow(self)
        self.session = Session(Settings(project / "Devfile.py", "up"), store.publish, store.report)

    def backlog(self):
        return None

    def start(self, devfile):
        self.project.write({"Devfile.py": devfile})
        load = Load(self.session)
        return load, in_thread(load.outcome)

    def run(self, devfile):
        return self.start(devfile)[1].result(PATIENCE)

    def start_blocked(self, devfile):
        """Returns once the Devfile has come to its last line."""
        load, pending = self.start(devfile)
        last = len(devfile.splitlines())
        eventually(lambda: (place := load._devfile.place()) and place.line == last)
        return load, pending

    def next(self, kind):
        while not isinstance(event := self.events.get(timeout=PATIENCE), kind):
            pass
        return event


@pytest.fixture
def loads(project, monkeypatch):
    monkeypatch.chdir(project.root)
    before = environment.current()
    environment.become({k: v for k, v in before.items() if k == "UPDATE_GOLDEN"} | project.env)
    yield Loads(project)
    environment.become(before)


def seen_by_commands(name):
    child = asyncio.run(children.run(["sh", "-c", f"echo ${name}"])).stdout.decode().strip()
    assert Command(("true",), None).environment().get(name, "") == child
    return child


BLOCKED = {
    "computing": "while True: pass",
    "sleep": "from time import sleep\nsleep(600)",
    "bare except": "import time\ntry: time.sleep(600)\nexcept: time.sleep(600)",
    "socket": "import socket\na, b = socket.socketpair()\na.recv(1)",
    "accept": "import socket\ns = socket.create_server(('127.0.0.1', 0))\ns.accept()",
    "subprocess": "import subprocess\nsubprocess.run('sleep 600; :', shell=True, capture_output=True)",
    "subprocess with env": "import subprocess\nsubprocess.run(['/bin/sleep', '600'], env={})",
    "system": "import os\nos.system('sleep 600')",
    "event": "import threading\nthreading.Event().wait()",
    "callback": "from devloop.sdk import builtin\n@builtin\ndef spin():\n while True: pass\nspin()",
    "local": "local('sleep 600')",
}


@pytest.mark.parametrize("how", BLOCKED)
def test_a_blocked_load_gives_way(loads, how):
    old, pending = loads.start(f"os.putenv('LEFT', 'x')\nos.putenv('BEGAN', '1')\n{BLOCKED[how]}")
    eventually(lambda: "BEGAN" in os.environ)
    with pytest.raises(TimeoutError):
        pending.result(0.1)
    old.cancel()
    loads.project.write({"helpers.py": ""})
    assert loads.run("import helpers\nassert not os.getenv('LEFT')").config
    assert isinstance(pending.exception(PATIENCE), Cancelled)


def test_an_interrupted_load_cleans_up_before_the_next_begins(loads):
    old, _ = loads.start_blocked(
        "import contextlib, subprocess, time\n"
        "with contextlib.ExitStack() as stack:\n"
        "    stack.callback(subprocess.run, 'sleep 0.2; touch cleaned', shell=True)\n"
        "    time.sleep(600)"
    )
    old.cancel()
    assert loads.run("assert os.path.exists('cleaned')").config


def test_a_load_that_waits_for_input_gives_way(project):
    project.write({"Devfile.py": "print('got', input())\ninput()"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    argv = [*DEVLOOP, "up", "--no-apply"]
    with subprocess.Popen(argv, cwd=project.root, env=project.env, **pipes) as up:
        watchdog = threading.Timer(PATIENCE, up.terminate)
        watchdog.start()
        try:
            print("one", file=up.stdin, flush=True)
            assert any("got one" in line for line in up.stdout)
            project.write({"Devfile.py": "print('second')"})
            assert any("second" in line for line in up.stdout)
        finally:
            watchdog.cancel()
            up.terminate()


def test_a_load_that_cannot_give_way_is_named_and_waited_for(loads, golden, monkeypatch):
    monkeypatch.setattr("devloop.devfile.turns._MENTION_AFTER", 0)
    os.mkfifo(loads.project / "pipe")
    holder = os.open(loads.project / "pipe", os.O_RDWR)
    old, _ = loads.start_blocked(f"import os\npipe = {holder}\nos.read(pipe, 1)")
    old.cancel()
    _, pending = loads.start("")
    try:
        golden("load-waiting", loads.next(Reported).diagnostic)
        assert not pending.done()
    finally:
        os.write(holder, b"x")
    assert pending.result(PATIENCE).config
    assert loads.next(Resolved).diagnostic.code == "load-waiting"
    os.close(holder)


@pytest.mark.parametrize("failure", ["fail('no')", "k8s_yaml(kustomize('absent'))"])
@pytest.mark.parametrize("setter", ["os.putenv('X', 'bad')", "import os; os.putenv('X', 'bad')"])
def test_a_failed_load_leaves_the_environment_alone(loads, setter, failure):
    assert loads.run("os.putenv('X', 'good')").config
    assert not loads.run(f"{setter}\n{failure}").config
    assert seen_by_commands("X") == "good"
    assert loads.run("import os\nassert os.popen('echo $X').read() == 'good\\n'").config


def test_a_load_that_a_save_repairs_brings_its_environment(app, loads):
    good = (app / "app/web.yaml").read_text()
    app.write({"app/web.yaml": "a: b: c"})
    load, pending = loads.start("os.putenv('X', 'new')\nk8s_yaml(kustomize('app'))")
    assert not pending.result(PATIENCE).config
    app.write({"app/web.yaml": good})
    assert load.refresh(load.changed())
    assert load.outcome().config
    assert seen_by_commands("X") == "new"


def test_a_load_under_way_shows_its_limits_but_not_its_environment(loads):
    told = threading.Event()
    loads.session.on_limits = told.set
    load, pending = loads.start(
        "os.putenv('X', 'new')\nos.unsetenv('KUBECONFIG')\nci_settings(timeout='7s')\nlocal('sleep 600')"
    )
    assert told.wait(PATIENCE)
    assert load.limits.timeout == 7
    assert seen_by_commands("X") == ""
    assert loads.session.guard.is_copy(seen_by_commands("KUBECONFIG"))
    load.cancel()
    assert isinstance(pending.exception(PATIENCE), Cancelled)


def test_dotenv_values_last_for_their_own_load(loads):
    os.environ["OUTER"] = "shell"
    devfile = "load('ext://dotenv', 'dotenv')\ndotenv()\ndotenv()"
    loads.project.write({".env": "MODE=unsafe\nOUTER=file\nKUBECONFIG=other\n"})
    assert loads.run(devfile).config
    assert not loads.run("fail('no')").config
    assert (seen_by_commands("MODE"), seen_by_commands("OUTER")) == ("unsafe", "file")
    loads.project.write({".env": ""})
    assert loads.run(devfile).config
    assert (seen_by_commands("MODE"), seen_by_commands("OUTER")) == ("", "shell")
    assert loads.session.kubeconfig_given is None


def test_own_writes_are_forgotten_when_the_code_is_edited(loads):
    devfile = "local('sleep 0.02; echo \"# $$\" > made.star')\ninclude('made.star')"
    loads.run(devfile)
    learnt = loads.session.own_writes
    loads.run(devfile)
    assert loads.session.own_writes is learnt
    loads.run(devfile + "\n# edited")
    assert loads.session.own_writes is not learnt


@pytest.mark.parametrize(
    ("devfile", "named"),
    [
        ("local('sleep 0.5', quiet=True)", "`sleep 0.5` at Devfile.py:1"),
        ("local('sleep 0.5', echo_off=True)", "the command at Devfile.py:1"),
        ("import time\ntime.sleep(0.5)", "Devfile.py:2"),
        ("k8s_yaml(kustomize('app'))", "`kustomize build"),
    ],
)
def test_what_is_slow_is_named_once(app, loads, monkeypatch, devfile, named):
    monkeypatch.setattr(slow, "AFTER", 0.1)
    app.wrap_kustomize("sleep 0.5")
    assert loads.run(devfile).config
    said = [event.text for event in loads.events.queue if isinstance(event, Log)]
    assert sum(text.startswith(f"still waiting for {named}") for text in said) == 1, said
