"""Which children are ours. Each leads a session and a process group, and none outlives devloop.

Only a daemon is let go: a process that has left its session and lost its parent.
"""

import itertools
import os
import threading

from devloop.process import reaper, termination
from devloop.process.termination import GRACE, Marked, send

__all__ = ["end", "end_all", "new_mark", "release", "remember", "send", "watch_marked"]

_lock = threading.RLock()
_running: set[int] = set()
# Sessions whose leader has exited and left something in the background.
_leaderless: set[int] = set()
_marked: Marked | None = None
_mark_numbers = itertools.count(1)


def remember(leader: int) -> None:
    with _lock:
        _running.add(leader)
        _leaderless.discard(leader)
        _tell_reaper()


def release(leader: int) -> bool:
    """The leader has exited. True if it left something, which is ended at exit at the latest."""
    with _lock:
        _running.discard(leader)
        _leaderless.add(leader)
        _leaderless.intersection_update(termination.occupied(_leaderless))
        _tell_reaper()
        return leader in _leaderless


def new_mark() -> Marked:
    return Marked(os.getsid(0), f"{os.getpid()}.{next(_mark_numbers)}.")


def watch_marked() -> None:
    """A child with one of our marks is about to start."""
    global _marked
    _marked = Marked(os.getsid(0), f"{os.getpid()}.")
    reaper.tell(marked=_marked)


def end(*leaders: int, grace: float = GRACE) -> None:
    """Blocks until all that these children have started is gone or killed."""
    termination.end(_still_ours(set(leaders)), grace=grace)


def end_all(grace: float = GRACE) -> None:
    with _lock:
        leaders = _running | _leaderless
    termination.end(_still_ours(leaders), _marked, grace)


def _still_ours(leaders: set[int]) -> set[int]:
    with _lock:
        return (leaders & _running) | {pid for pid in leaders & _leaderless if not _is_reused(pid)}


def _is_reused(leader: int) -> bool:
    """Our leader is gone, so a process with its number belongs to someone else."""
    try:
        os.getpgid(leader)
    except ProcessLookupError:
        return False
    return True


def _tell_reaper() -> None:
    reaper.tell(sessions=sorted(_running | _leaderless))
