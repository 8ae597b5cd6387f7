"""Every child leads a process group of its own, and no group outlives devloop."""

import contextlib
import os
import signal
import subprocess
import threading
import time

from devloop.process.files import private_folder

GRACE = 2.0

# Ends the groups on the last line that it read, and removes our folder, if devloop is killed outright.
_REAPER = """
while read -r line; do groups=$line; done
rm -rf -- "$1"
[ -z "$groups" ] || { kill -s TERM -- $groups; sleep 2; kill -s KILL -- $groups; }
"""

_lock = threading.RLock()
_groups: set[int] = set()
_leaderless: set[int] = set()
_reaper: subprocess.Popen[bytes] | None = None


def send(group: int, number: int) -> bool:
    """Signal a group, and tell whether it still has members."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def remember(group: int) -> None:
    with _lock:
        _groups.add(group)
        _tell_reaper()


def release(group: int) -> None:
    """The leader has exited. What it left in the background is ended when devloop exits."""
    with _lock:
        _groups.discard(group)
        if send(group, 0):
            _leaderless.add(group)
        _tell_reaper()


def end(*groups: int, grace: float = GRACE) -> None:
    """Ask the groups to stop, and kill those that have not within `grace` seconds."""
    deadline = time.monotonic() + grace
    alive = [group for group in groups if send(group, signal.SIGTERM)]
    while alive and time.monotonic() < deadline:
        time.sleep(0.01)
        alive = [group for group in alive if send(group, 0)]
    for group in alive:
        send(group, signal.SIGKILL)


def guard_against_kill() -> None:
    global _reaper
    _reaper = subprocess.Popen(
        ["/bin/sh", "-c", _REAPER, "devloop", private_folder()],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


def end_all() -> None:
    global _reaper
    with _lock:
        groups = [*_groups, *filter(_number_is_still_ours, _leaderless)]
        _groups.clear()
        _leaderless.clear()
    end(*groups)
    if _reaper:
        _reaper.kill()
        _reaper.wait()
        _reaper = None


def _number_is_still_ours(group: int) -> bool:
    """Our leader is gone, so a process with its number belongs to someone else."""
    try:
        os.getpgid(group)
    except ProcessLookupError:
        return True
    return False


def _tell_reaper() -> None:
    if _reaper and _reaper.stdin:
        with contextlib.suppress(OSError):
            _reaper.stdin.write(
                " ".join(f"-{group}" for group in _groups | _leaderless).encode() + b"\n"
            )
