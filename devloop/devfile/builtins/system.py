"""os, sys and shlex, with the meaning that Go gives them in Tilt."""

import os as python_os
import posixpath
import shlex as python_shlex
import shutil
import sys as python_sys
from collections.abc import Iterator, MutableMapping
from typing import Any

from devloop.devfile.blob import Blob
from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.files import PathLike
from devloop.devfile.builtins.structs import Module
from devloop.devfile.dialect.text import to_repr


def _clean(path: str) -> str:
    cleaned = posixpath.normpath(path)
    return cleaned[1:] if cleaned.startswith("//") else cleaned


class _Path(Module):
    @staticmethod
    @builtin
    def abspath(path: PathLike) -> str:
        return str(path if posixpath.isabs(path) else context().path(path))

    @staticmethod
    @builtin
    def basename(path: PathLike) -> str:
        return str(path).rstrip("/").rpartition("/")[2] or str(path)[:1] or "."

    @staticmethod
    @builtin
    def dirname(path: PathLike) -> str:
        return _clean(posixpath.dirname(path))

    @staticmethod
    @builtin
    def exists(path: PathLike) -> bool:
        return posixpath.exists(context().path(path))

    @staticmethod
    @builtin
    def join(*parts: PathLike) -> str:
        joined = "/".join(python_os.fspath(part) for part in parts if part)
        return joined and _clean(joined)

    @staticmethod
    @builtin
    def realpath(path: PathLike) -> str:
        if not posixpath.exists(absolute := context().path(path)):
            context().require(absolute)
        return posixpath.realpath(absolute)

    @staticmethod
    @builtin
    def relpath(targpath: PathLike, basepath: PathLike = "") -> str:
        return posixpath.relpath(context().path(targpath), context().path(basepath))


@builtin
def _kubeconfig() -> str | None:
    """The Devfile reads back what it set, unless that path would lead a command past the guard."""
    current = context()
    current.pin()
    given = current.session.kubeconfig_given
    if given is None or (given and current.has_refused_context(python_os.environ)):
        return python_os.environ.get("KUBECONFIG")
    return given or None


class _Environ(MutableMapping[str, str]):
    _starlark_type = "environ"

    def __getitem__(self, key: str) -> str:
        if (value := _Os.getenv(key)) is None:
            raise KeyError(key)
        return str(value)

    def __setitem__(self, key: str, value: str | Blob) -> None:
        _Os.putenv(key, value)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        _Os.unsetenv(key)

    def __iter__(self) -> Iterator[str]:
        return iter([key for key in python_os.environ if key != "KUBECONFIG" or key in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __or__(self, other: dict[str, str]) -> dict[str, str]:
        return self.copy() | other

    def __repr__(self) -> str:
        return to_repr(self.copy())

    def copy(self) -> dict[str, str]:
        return dict(self)


class _Os(Module):
    name = python_os.name
    environ = _Environ()
    path = _Path("os.path", python_os.path)

    @staticmethod
    @builtin
    def getcwd() -> str:
        """The folder of the file whose top level is running."""
        return str(context().folder)

    @staticmethod
    @builtin
    def getenv(key: str, default: Any = None) -> Any:
        value = _kubeconfig() if key == "KUBECONFIG" else python_os.environ.get(key)
        return default if value is None else value

    @staticmethod
    @builtin
    def putenv(key: str, value: str | Blob) -> None:
        """Later commands and renders see it, and it outlives a reload if this load succeeds."""
        text = str(value)
        if not key or "=" in key or "\0" in key + text:
            fix = "a name is not empty and has no `=`, and neither part has a null byte"
            refuse("key", "this cannot be an environment variable", fix, 0)
        python_os.environ[key] = text
        if key == "KUBECONFIG":
            context().pin()

    @staticmethod
    @builtin
    def unsetenv(key: str) -> None:
        python_os.environ.pop(key, None)
        if key == "KUBECONFIG":
            context().pin()


class _Sys(Module):
    @property
    def argv(self) -> list[str]:
        return list(python_sys.argv)

    @property
    def executable(self) -> str:
        """The devloop command, as Tilt gives its own binary."""
        beside_python = shutil.which("devloop", path=posixpath.dirname(python_sys.executable))
        return beside_python or shutil.which("devloop") or python_sys.argv[0]


os = _Os("os", python_os)
sys = _Sys("sys", python_sys)
shlex = Module("shlex", python_shlex, quote=python_shlex.quote)
