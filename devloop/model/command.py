"""A command that the Devfile gave."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from devloop.process import environment

# From a child's environment and folder, the environment that it may have.
Guarded = Callable[[Mapping[str, str], Path], dict[str, str]]


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    folder: Path
    env: tuple[tuple[str, str], ...] = ()
    guarded: Guarded = field(default=lambda env, _: dict(env), compare=False, repr=False)

    def __bool__(self) -> bool:
        return bool(self.argv)

    def __str__(self) -> str:
        is_script = len(self.argv) == 3 and self.argv[:2] == ("sh", "-c")
        return self.argv[2] if is_script else shlex.join(self.argv)

    def environment(self) -> dict[str, str]:
        """That of the last good load. Ask just before each run: a kubeconfig may have changed."""
        return self.guarded({**environment.current(), **dict(self.env)}, self.folder)
