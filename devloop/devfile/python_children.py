"""Guarding and marking the children that a Devfile starts in plain Python, from any of its threads."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from devloop.devfile.context import Context, active, is_devloops
from devloop.process import environment, groups
from devloop.process.termination import MARK

_SETTERS = frozenset({"os.putenv", "os.unsetenv"})
_STARTERS = frozenset({"subprocess.Popen", "os.system", "os.fork", "os.forkpty"})
# These have already copied the environment that they were given.
_RAW_STARTERS = frozenset({"os.exec", "os.posix_spawn"})
_EVENTS = _SETTERS | _STARTERS | _RAW_STARTERS

_running: list[Context] = []


@contextlib.contextmanager
def guarding(context: Context) -> Iterator[None]:
    _install_hook()
    _running.append(context)
    try:
        yield
    finally:
        _running.remove(context)
        os.environ.pop(MARK, None)
        os.unsetenv(MARK)


@functools.cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    # A thread that the Devfile started has no active context.
    context = active.get(None) or next(reversed(_running), None)
    caller = sys._getframe().f_back
    if context is None or not context.session.settings.command or _is_ours(caller):
        return
    with _as_builtin():
        if event not in _SETTERS:
            _mark(context, arguments[3] if event == "subprocess.Popen" else None)
        if event in _SETTERS:
            _mirror(event, arguments, caller)
        elif event in _RAW_STARTERS:
            _check(context, event, arguments[2])
        elif event == "subprocess.Popen" and arguments[3] is not None:
            _guard_in_place(context, arguments[3], arguments[2])
        else:
            context.pin()


def _mirror(event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
    """os.putenv() bypasses os.environ, which the guard reads and a failed load restores."""
    name = os.fsdecode(arguments[0])
    value = os.fsdecode(arguments[1]) if event == "os.putenv" else None
    if name == "KUBECONFIG":
        os.environ[name] = value or ""  # empty means unset
    elif caller and caller.f_globals is not vars(os):
        environment.update({name: value})


def _mark(context: Context, env: Any) -> None:
    """So that the child can be found, to be ended with its load or with devloop."""
    context.has_marked_children = True
    groups.watch_marked()
    if env is None:
        os.putenv(MARK, context.mark.prefix)  # past os.environ, which renders are keyed by
    else:
        _set_in_place(env, MARK, context.mark.prefix)


@contextlib.contextmanager
def _as_builtin() -> Iterator[None]:
    """The guard's own reads and writes must not be tracked as the Devfile's."""
    tracked = active.get(None)
    if tracked is None or tracked.in_builtin:
        yield
        return
    tracked.in_builtin = True
    try:
        yield
    finally:
        tracked.in_builtin = False


def _is_ours(frame: FrameType | None) -> bool:
    """Whether devloop itself made the call, perhaps through the standard library."""
    while frame and _is_standard(frame):
        frame = frame.f_back
    return frame is not None and is_devloops(frame.f_code)


def _is_standard(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in sys.stdlib_module_names


def _decoded(env: Any) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}


def _guard_in_place(context: Context, env: Any, cwd: Any) -> None:
    """Popen reads its `env` only after this hook, which has no other way to change it."""
    folder = Path(os.fsdecode(cwd or ""))
    path = context.session.guarded(_decoded(env), folder, context.allowed_contexts)["KUBECONFIG"]
    _set_in_place(env, "KUBECONFIG", path)


def _set_in_place(env: Any, name: str, value: str) -> None:
    if any(isinstance(key, bytes) for key in env):
        env.pop(name, None)
        env[os.fsencode(name)] = os.fsencode(value)
    else:
        env[name] = value


def _check(context: Context, event: str, env: Any) -> None:
    if env is None:
        context.pin()
        return
    given = _decoded(env)
    is_guarded = context.session.guard.is_copy(given.get("KUBECONFIG", ""))
    if not is_guarded and context.has_refused_context(given):
        raise PermissionError(
            f"{event} would let its child reach a refused context; use subprocess"
        )
