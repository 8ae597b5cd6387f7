"""Keeping up with what a Devfile does in plain Python: its imports, reads, writes and commands."""

import contextlib
import functools
import importlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from devloop.devfile.context import Context, active, is_users

_EFFECTS = frozenset(
    {"os.remove", "os.rename", "os.rmdir", "os.system", "shutil.rmtree", "subprocess.Popen"}
)
_READS = frozenset({"open", "os.listdir", "os.scandir", "import"})
_NEW_SOCKET = "socket.__new__"
_EVENTS = _READS | _EFFECTS | {_NEW_SOCKET}
_PACKAGE = Path(__file__).parent.parent
_SYSTEM = (
    "/dev/",
    "/proc/",
    "/sys/",
    "/etc/ssl/",
    f"{_PACKAGE}/",
    f"{_PACKAGE.parent}/extensions/",
)


@contextlib.contextmanager
def tracking(context: Context) -> Iterator[None]:
    """Imports from the Devfile's folder work, and none is left over from the last load."""
    _install_hook()
    session, search_path = context.session, list(sys.path)
    for name in session.local_modules:
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    before = set(sys.modules)
    sys.path.insert(0, str(context.folder))
    # A .pyc is trusted by its source's size and whole-second time, which two quick saves share.
    wrote_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = wrote_bytecode
        imported = set(sys.modules) - before
        session.local_modules = {name for name in imported if _is_local(sys.modules.get(name))}
        sys.path[:] = search_path


def _is_local(module: object) -> bool:
    path = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", [])), None)
    return bool(path) and not _is_installed(str(path))


@functools.cache
def _libraries() -> tuple[str, ...]:
    return tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))


def _is_installed(path: str) -> bool:
    return (path + os.sep).startswith(_libraries() + _SYSTEM) or "/site-packages/" in path


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    context = active.get(None)
    if context is None or context.in_builtin:
        return
    context.in_builtin = True
    try:
        if event in _EFFECTS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            context.before_effect()
        elif event == _NEW_SOCKET:
            with contextlib.suppress(TypeError):  # a bare _socket.socket has no weak references
                context.sockets.add(arguments[0])
        elif event == "import":
            _watch_candidates(context, arguments[0])
        elif isinstance(arguments[0], str | os.PathLike):
            _watch(context, event, Path(os.path.abspath(arguments[0])))
    finally:
        context.in_builtin = False


def _watch_candidates(context: Context, module: str) -> None:
    """Where the module would be if it were the project's, so that creating it helps."""
    if module.partition(".")[0] not in sys.stdlib_module_names and is_users(
        sys._getframe(2).f_code
    ):
        stem = context.folders[0].joinpath(*module.split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            context.inputs.add(path)


def _watch(context: Context, event: str, path: Path) -> None:
    if _is_installed(str(path)):
        return
    if event != "open":
        if "importlib" not in sys._getframe(2).f_code.co_filename:
            context.inputs.add_listing(path, context.unwatched)
        return
    if path.suffix == ".pyc" and path.parent.name == "__pycache__":
        raise PermissionError  # the import system then reads the source
    context.inputs.add(path)
