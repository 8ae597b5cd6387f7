"""Showing the output of local()."""

import re

from devloop.devfile.context import Context
from devloop.manifests.masking import secrets
from devloop.manifests.yaml_file import YamlFile

_MAY_START_A_SECRET = re.compile(r"""\bkind\W+Secret|(^|[\s"'{,])(data|stringData)["']?\s*:""")


class Echo:
    """Shows a command's output, holding back what may be a Secret until all of it can be read."""

    def __init__(self, current: Context) -> None:
        self._current = current
        self._held: list[str] = []

    def show(self, line: str) -> None:
        if self._held or _MAY_START_A_SECRET.search(line):
            self._held.append(line)
        else:
            self._current.log(line, "local")

    def finish(self, stdout: bytes) -> None:
        printed = list(YamlFile(self._current.folder, stdout).of_kind("Secret"))
        for place in printed:
            secrets.learn_object(place.value)
        is_secret = printed or any(re.search(r"kind\W+Secret", line) for line in self._held)
        for line in (
            ["(the rest is not shown: it holds a Secret)"]
            if is_secret and self._held
            else self._held
        ):
            self._current.log(line, "local")
