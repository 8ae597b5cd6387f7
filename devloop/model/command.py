"""A command that the Devfile gave."""

import re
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

    def named_variables(self) -> dict[str, str]:
        """Those of its environment that its text refers to, as `$NAME`."""
        names, variables = re.findall(r"\$\{?(\w+)", str(self)), environment.current()
        # The guard gives KUBECONFIG a value of its own.
        return {
            name: variables[name] for name in names if name in variables and name != "KUBECONFIG"
        }

    def environment(self) -> dict[str, str]:
        """That of the last good load. Ask just before each run: a kubeconfig may have changed."""
        return self.guarded({**environment.current(), **dict(self.env)}, self.folder)
