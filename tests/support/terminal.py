"""devloop in a real terminal, read as a person would read it."""

import shlex
import subprocess
import uuid

from tests.support.binaries import system_program
from tests.support.project import DEVLOOP, eventually


class Terminal:
    def __init__(self, project, arguments, columns=80):
        self._tmux = [system_program("tmux"), "-u", "-L", uuid.uuid4().hex[:8], "-f", "/dev/null"]
        self._env = project.env | {"SHELL": "/bin/sh", "TMUX_TMPDIR": "/tmp"}
        self._run("new-session", "-d", "-x", str(columns), "-y", "30", "-c", project.root, "sh")
        self.press(shlex.join([*DEVLOOP, *arguments]) + '; echo "exit=$?"', "Enter")

    def press(self, *keys):
        self._run("send-keys", *keys)

    @property
    def text(self):
        return self._run("capture-pane", "-p", "-J", "-S", "-1000")

    def wait_for(self, text):
        try:
            eventually(lambda: text in self.text)
        except AssertionError:
            raise AssertionError(f"no {text!r} in:\n{self.text}") from None

    def close(self):
        self._run("kill-server")

    def _run(self, *arguments):
        return subprocess.check_output([*self._tmux, *arguments], env=self._env, text=True)
