"""A delete_cmd, kept on this machine with what it needs to mean the same later.

The record in the cluster only names it. It may hold secrets, and whoever can edit the record must not
choose what runs here.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from devloop.model.command import Command, Guarded
from devloop.process.files import store_if_possible
from devloop.watch.inputs import files_under
from devloop.watch.state import look

_WORD = re.compile(r"[\w./@+-]+")
_MANIFESTS = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class StoredCommand:
    argv: list[str]
    folder: str
    env: dict[str, str]
    # Its deps, and the digest of each manifest and script that it may have read then.
    deps: list[str]
    files: dict[str, str]

    @classmethod
    def of(
        cls, command: Command, variables: dict[str, str], deps: tuple[Path, ...]
    ) -> "StoredCommand":
        """`variables` are those that the Devfile has set. Any that the command names are kept too."""
        env = command.named_variables() | variables | dict(command.env)
        argv, folder, paths = list(command.argv), str(command.folder), list(map(str, deps))
        return cls(argv, folder, env, paths, _digests(argv, folder, paths))

    @classmethod
    def load(cls, home: Path, name: str) -> "StoredCommand | None":
        for path in home.glob("*"):
            if path.name == name:
                try:
                    return cls(**json.loads(path.read_bytes()))
                except (OSError, ValueError, TypeError):
                    return None
        return None

    def store(self, home: Path, name: str) -> None:
        store_if_possible(home / name, json.dumps(asdict(self)).encode())

    def command(self, guarded: Guarded) -> Command:
        return Command(tuple(self.argv), Path(self.folder), tuple(self.env.items()), guarded)

    def changed_file(self) -> Path | None:
        """One that would make it delete something else now. A file that has gone cannot."""
        now = _digests(self.argv, self.folder, self.deps)
        return next((Path(path) for path in now if now[path] != self.files.get(path)), None)


def name_for(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _digests(argv: list[str], folder: str, deps: list[str]) -> dict[str, str]:
    # Programs, and other paths outside the project, do not say what is deleted.
    words = (
        word
        for word in _WORD.findall(" ".join(argv))
        if not os.path.isabs(word) or word.startswith(folder)
    )
    roots = {Path(folder, name) for name in (*words, *deps)}
    return {str(path): look(path, keep=False).digest for root in roots for path in _read_from(root)}


def _read_from(root: Path) -> Iterator[Path]:
    if os.path.isfile(root):
        yield root
    yield from (path for path in files_under(root) if path.suffix in _MANIFESTS)
