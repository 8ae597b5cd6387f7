"""A process that cleans up after devloop if that is killed outright."""

import contextlib
import json
import subprocess
import sys
import threading

from devloop.process import termination

# A shell does the waiting, so that only a kill pays for starting a second Python.
_SCRIPT = 'while read -r line; do last=$line; done; exec "$@" "$last"'

_lock = threading.RLock()
_orders: dict[str, object] = {"sessions": [], "marked": None, "folder": None}
_process: subprocess.Popen[bytes] | None = None


def start() -> None:
    global _process
    _process = subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, "devloop", sys.executable, "-IS", termination.__file__],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    tell()


def tell(**orders: object) -> None:
    """Replace the `sessions` or `marked` processes to end, or the `folder` to remove."""
    with _lock:
        _orders.update(orders)
        if _process and _process.stdin:
            with contextlib.suppress(OSError):
                _process.stdin.write(json.dumps(_orders).encode() + b"\n")


def dismiss() -> None:
    if _process:
        _process.kill()
        _process.wait()
