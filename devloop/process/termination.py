"""Finding all that a command has started, and ending it.

The reaper runs this file as a script, so it imports only the standard library.
"""

import contextlib
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Collection
from typing import NamedTuple

GRACE = 2.0
# Set for the children that a Devfile starts in plain Python, which get no session of their own.
MARK = "DEVLOOP_LOAD"

# Most of these processes are not our children, so nothing tells us when they exit.
_LOOK_EVERY = 0.005
_HAS_PROC = sys.platform == "linux"


class Marked(NamedTuple):
    """The processes in `session` whose MARK starts with `prefix`."""

    session: int
    prefix: str


class _Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int


def send(group: int, number: int) -> bool:
    """Signal a process group, and tell whether it still has members."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def occupied(sessions: Collection[int]) -> set[int]:
    """Those of the sessions that still have a process."""
    if not _HAS_PROC:
        return {session for session in sessions if send(session, 0)}
    found = set()
    for pid in _pids() if sessions else []:
        with contextlib.suppress(OSError):
            found.add(os.getsid(pid))
    return found.intersection(sessions)


def end(sessions: Collection[int], marked: Marked | None = None, grace: float = GRACE) -> None:
    """Ask them and their descendants to stop, and kill what has not within `grace` seconds."""
    deadline = time.monotonic() + grace
    family = _family(sessions, marked)
    # A descendant in another session cannot be traced once its parent has gone.
    shared = marked.session if marked else None
    sessions = {*sessions, *(each.session for each in family if each.session != shared)}
    _signal(family, shared, signal.SIGTERM)
    while family and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY)
        family = [each for each in family if _is_running(each)] or _family(sessions, marked)
    if family:
        _signal([*filter(_is_running, family), *_family(sessions, marked)], shared, signal.SIGKILL)


def _signal(family: list[_Process], shared: int | None, number: int) -> None:
    """By group, which catches a fork under way, except where devloop's caller may be in it."""
    for target in {each.pid if each.session == shared else -each.group for each in family}:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)


def _family(sessions: Collection[int], marked: Marked | None) -> list[_Process]:
    sessions = occupied(sessions)
    if not _HAS_PROC:  # only the group that leads each session is known
        return [_Process(session, 0, session, session) for session in sessions]
    if not sessions and not marked:
        return []
    table = [process for pid in _pids() if (process := _read(pid))]
    family = [each for each in table if each.session in sessions or _has_mark(each, marked)]
    children: dict[int, list[_Process]] = {}
    for process in set(table).difference(family):
        children.setdefault(process.parent, []).append(process)
    for member in family:  # which grows meanwhile
        family += children.pop(member.pid, [])
    return family


def _has_mark(process: _Process, marked: Marked | None) -> bool:
    if not marked or process.session != marked.session:
        return False
    try:
        with open(f"/proc/{process.pid}/environ", "rb") as file:
            return f"\0{MARK}={marked.prefix}".encode() in b"\0" + file.read()
    except OSError:
        return False


def _is_running(process: _Process) -> bool:
    return _read(process.pid) is not None if _HAS_PROC else send(process.group, 0)


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _read(pid: int) -> _Process | None:
    """None if it has exited."""
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            state, parent, group, session = file.read().rpartition(b")")[2].split()[:4]
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else _Process(pid, int(parent), int(group), int(session))


def _clean_up(sessions: list[int], marked: tuple[int, str] | None, folder: str | None) -> None:
    if folder:  # first, since it holds credentials
        shutil.rmtree(folder, ignore_errors=True)
    end(sessions, Marked(*marked) if marked else None)
    if folder:  # kubectl makes it again to save a login
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(**json.loads(sys.argv[1]))
