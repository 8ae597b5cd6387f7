"""Whether a save has finished, and telling our commands' writes from the user's."""

import fcntl
import functools
import os
import signal
import sys
import time
from pathlib import Path

QUIET_PERIOD = 0.1
_RUNS_TO_BLAME = 3


def has_writer(path: Path) -> bool | None:
    """Whether any process has the file open for writing. None where the system cannot tell."""
    if sys.platform == "linux":
        # The kernel refuses a read lease exactly while there is a writer.
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_dev in _network_devices():
                    return None
                # Breaking the lease sends a signal, and the default one would end devloop.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
            return False
        except BlockingIOError:
            return True
        except OSError:  # another user's file, or a file system without leases
            pass
    return None


def is_being_written(path: Path, changed_at: float) -> bool:
    known = has_writer(path)
    return 0 <= time.time() - changed_at < QUIET_PERIOD if known is None else known


@functools.cache
def _network_devices() -> set[int]:
    """NFS and SMB refuse a lease whenever the server has granted none, writer or not."""
    devices = set()
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        if line.partition(" - ")[2].startswith(("nfs", "cifs", "smb")):
            devices.add(os.makedev(*map(int, line.split()[2].split(":"))))
    return devices


class OwnWrites:
    """A file that changes during each of several runs in a row is written by the run itself."""

    def __init__(self) -> None:
        self._runs: dict[Path, int] = {}

    def blame(self, changed_during_run: set[Path]) -> set[Path]:
        self._runs = {path: self._runs.get(path, 0) + 1 for path in changed_during_run}
        return {path for path, runs in self._runs.items() if runs >= _RUNS_TO_BLAME}

    def acquit(self, changed_between_runs: set[Path]) -> None:
        for path in changed_between_runs:
            if self._runs.get(path, 0) < _RUNS_TO_BLAME:
                self._runs.pop(path, None)
