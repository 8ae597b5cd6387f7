"""A command that the Devfile gave."""

import os
import shlex
from pathlib import Path

from devloop.model.frozen import frozen


@frozen
class Command:
    argv: tuple[str, ...]
    folder: Path
    env: tuple[tuple[str, str], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.argv)

    def __str__(self) -> str:
        is_script = len(self.argv) == 3 and self.argv[:2] == ("sh", "-c")
        return self.argv[2] if is_script else shlex.join(self.argv)

    def environment(self) -> dict[str, str]:
        return {**os.environ, **dict(self.env)}
