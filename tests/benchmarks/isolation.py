"""The network namespaces that the benchmark runs in, so that Tilt reaches nothing outside."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
LOOPBACK_ONLY = [
    *("unshare", "-rn", "sh", "-c"),
    'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"',
    "sh",
]
WITH_NODE = [ROOT / "tests" / "node" / "with-node"]


def network():
    return os.readlink("/proc/self/ns/net")
