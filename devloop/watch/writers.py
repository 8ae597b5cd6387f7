"""Whether a program still has a file open for writing."""

import fcntl
import functools
import os
import signal
import sys
import time
from pathlib import Path

QUIET_PERIOD = 0.1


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
