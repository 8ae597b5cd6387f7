"""A project in a temporary folder, and the devloop command run on it as a user would."""

import json
import os
import queue
import re
import shutil
import signal
import subprocess
import sysconfig
import textwrap
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from devloop.manifests.reader import parse
from tests.support.binaries import binary

CASES = Path(__file__).parent.parent / "cases"
DEVLOOP = [str(Path(sysconfig.get_path("scripts"), "devloop"))]
# Nothing listens here, so a download that a test did not set up fails at once.
NO_MIRROR = "http://127.0.0.1:9"
PATIENCE = 30


def objects_of(text):
    return [value for value in parse(text) if value]


def eventually(condition, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.03)
    return result


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def objects(self):
        assert self.code == 0, self.err
        return objects_of(self.out)

    @property
    def names(self):
        return [body["metadata"]["name"] for body in self.objects]

    @property
    def codes(self):
        return re.findall(r"^(?:error|warning|note)\[([\w-]+)\]", self.text, re.MULTILINE)


class Project:
    def __init__(self, base, system_path):
        self.base, self.root, self.bin = base, base / "project", base / "bin"
        for folder in (self.root, self.bin, base / "home", base / "tmp"):
            folder.mkdir()
        self.env = {
            **{key: value for key, value in os.environ.items() if "SSL" in key or "CA_" in key},
            "PATH": f"{self.bin}:{system_path}",
            "HOME": str(base / "home"),
            "TMPDIR": str(base / "tmp"),
            "XDG_CACHE_HOME": str(base / "cache"),
            "XDG_DATA_HOME": str(base / "data"),
            "LANG": "C.UTF-8",
            "DEVLOOP_OFFLINE": "1",
            **{f"DEVLOOP_{tool}_MIRROR": NO_MIRROR for tool in ("KUSTOMIZE", "KUBECTL", "HELM")},
        }
        self.loops = []
        self.use("kustomize")

    def __truediv__(self, name):
        return self.root / name

    def use(self, *specs):
        """Make these the only tools on PATH."""
        for old in self.bin.iterdir():
            old.unlink()
        for spec in specs:
            (self.bin / binary(spec).name).symlink_to(binary(spec))

    def script(self, name, body):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{textwrap.dedent(body)}\n")
        (self.bin / name).chmod(0o755)

    def wrap_kustomize(self, before_build=""):
        """The real kustomize behind a script that counts builds. Returns the counter."""
        log = self.base / "builds"
        log.touch()
        step = f'if [ "$1" = build ]; then echo "$@" >> "{log}"; {before_build or ":"}; fi'
        self.script("kustomize", f'{step}\nexec "{binary("kustomize")}" "$@"')
        return lambda: len(log.read_text().splitlines())

    def online(self):
        del self.env["DEVLOOP_OFFLINE"]

    def write(self, files):
        for name, content in files.items():
            path = self / name
            path.parent.mkdir(parents=True, exist_ok=True)
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)

    def copy(self, source):
        shutil.copytree(source, self.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(self.root):
            os.chmod(folder, 0o755)

    def edit(self, name, old, new):
        text = (self / name).read_text() if old else ""
        assert old in text
        (self / name).write_text(text.replace(old, new, 1))

    def call(self, *argv, stdin=None, cwd=None):
        done = subprocess.run(
            argv, cwd=cwd or self.root, env=self.env, input=stdin, capture_output=True, text=True
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, *arguments, cwd=None):
        return self.call(*DEVLOOP, *arguments, stdin="", cwd=cwd)

    def render(self, devfile=None, *arguments):
        if devfile is not None:
            self.write({"Devfile.py": devfile})
        return self.run("render", *arguments)

    def build(self, folder, spec="kustomize"):
        """What the real binary gives."""
        return self.call(binary(spec), "kustomize" if "kubectl" in spec else "build", folder)

    def up(self, *arguments):
        self.loops.append(Loop(self, arguments))
        return self.loops[-1]


class Loop:
    """A running `devloop up --json`, which keeps its render in a file outside the project."""

    def __init__(self, project, arguments):
        self.output = project.base / f"render-{len(project.loops)}.yaml"
        self.events = []
        self._queue = queue.Queue()
        self.process = subprocess.Popen(
            [*DEVLOOP, "up", "--json", "-o", self.output, *arguments],
            cwd=project.root,
            env=project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            self._queue.put(self.events[-1])
        self._queue.put(None)

    def next(self, kind, containing="", timeout=PATIENCE, **fields):
        """The next event of a kind that has these fields and this text somewhere in it."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                event = self._queue.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                event = None
            assert event, f"no {kind} {containing} {fields} after:\n{self.transcript[-6000:]}"
            matches = event["event"] == kind and fields.items() <= event.items()
            if matches and containing in json.dumps(event, ensure_ascii=False):
                return event

    def seen(self, kind, containing="", **fields):
        """The events of that sort so far, waited for or not."""
        found = (e for e in list(self.events) if e["event"] == kind and fields.items() <= e.items())
        return [event for event in found if containing in json.dumps(event, ensure_ascii=False)]

    def until_rendered(self, text):
        eventually(lambda: self.output.exists() and text in self.output.read_text())

    def stays_quiet(self, seconds=1.0):
        before = len(self.seen("rendering"))
        time.sleep(seconds)
        return len(self.seen("rendering")) == before

    @property
    def transcript(self):
        return "\n".join(json.dumps(event, ensure_ascii=False) for event in self.events)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)
